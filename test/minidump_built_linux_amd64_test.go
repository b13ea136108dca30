package test

import (
	"bytes"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// These tests link bare.c for systems that cannot be run here, let host.c run it until it faults,
// and have yaml2obj put the true registers and stack into a minidump.

const (
	bareBase, secondCopy = 0x20000000, 1 << 20
	bareBuildID          = "000102030405060708090a0b0c0d0e0f10111213"
	bareStack            = "store fail inner outer start"
)

type foreignSystem struct {
	name, target, host string
	platform, cpu      string // in yaml2obj's words
	contextFlags       uint32
}

var foreignSystems = []foreignSystem{
	{"Windows x86", "i686-pc-windows-msvc", "i686-linux-gnu", "Win32NT", "X86", 0x1003f},
	{"Windows arm64", "aarch64-pc-windows-msvc", "aarch64-linux-gnu", "Win32NT", "ARM64", 0x400007},
	{"macOS x86-64", "x86_64-apple-macos11", "x86_64-linux-gnu", "MacOSX", "AMD64", 0x100000},
	{"macOS arm64", "arm64-apple-macos11", "aarch64-linux-gnu", "MacOSX", "BP_ARM64", 0x80000006},
	{"Android ARM", "thumbv7-linux-androideabi21", "arm-linux-gnueabihf", "Android", "ARM", 0x40000006},
	{"Android arm64", "aarch64-linux-android21", "aarch64-linux-gnu", "Android", "ARM64", 0x400007},
}

// bareProgram is bare.c for a system, with what a minidump says of it.
type bareProgram struct {
	foreignSystem
	file, path         string // here, and on that system
	codeView           []byte
	timestamp, size    uint32
	exception          string // a format for the address
	cause              string
	run                []string
	image, dumpedImage []byte // its memory, and what minidumps hold of that
}

func (s foreignSystem) build(t *testing.T) *bareProgram {
	t.Helper()
	p := &bareProgram{foreignSystem: s}
	flags := append([]string{"--target=" + s.target, "-c", "-fasynchronous-unwind-tables", harness.Source("bare.c")}, foreignCFlags...)
	switch s.platform {
	case "Win32NT":
		p.linkForWindows(t, testenv.Compile(t, "bare.o", "clang", append(flags, "-gcodeview")...))
	case "MacOSX":
		p.linkForMac(t, testenv.Compile(t, "bare.o", "clang", append(flags, "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")...))
	default:
		p.linkForAndroid(t, testenv.Compile(t, "bare.o", "clang", append(flags, "-fPIC", "-fvisibility=hidden")...))
	}
	file, err := object.Open(p.file)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	image := make([]byte, file.ImageSize())
	for _, segment := range file.Segments {
		copy(image[segment.Addr-file.Base:], file.BytesAt(segment.Addr))
	}
	p.image, p.size = image, max(p.size, uint32(len(image)))
	p.run = []string{
		testenv.Compile(t, "host", s.host+"-gcc", "-static", harness.Source("host.c")),
		harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "image"), image), fmt.Sprint(bareBase), (file.Entry - file.Base).String(),
	}
	if cpu, _, _ := strings.Cut(s.host, "-"); cpu == "arm" || cpu == "aarch64" {
		p.run = slices.Insert(p.run, 0, "qemu-"+cpu)
	}
	return p
}

func (p *bareProgram) linkForWindows(t *testing.T, object string) {
	p.file, p.path = filepath.Join(filepath.Dir(object), "bare.exe"), `C:\Program Files\Bäre\BARE.EXE`
	testenv.Output(t, "lld-link", "-debug", `-pdbaltpath:D:\build\bare.pdb`, "-nodefaultlib", "-entry:start", "-subsystem:console",
		fmt.Sprint("-base:", bareBase), "-out:"+p.file, object)
	data := harness.ReadFile(t, p.file)
	p.codeView = regexp.MustCompile(`(?s)RSDS.*?bare\.pdb\x00`).Find(data)
	file, err := pe.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	switch p.timestamp = file.TimeDateStamp; header := file.OptionalHeader.(type) {
	case *pe.OptionalHeader32:
		p.size = header.SizeOfImage
	case *pe.OptionalHeader64:
		p.size = header.SizeOfImage
	}
	p.exception, p.cause = "Exception Code: 0xC0000005, Number of Parameters: 2, Parameter 0: 1, Parameter 1: %d", wineCause
}

func (p *bareProgram) linkForMac(t *testing.T, object string) {
	p.file, p.path = filepath.Join(filepath.Dir(object), "bare"), "/Applications/Bare.app/Contents/MacOS/bare"
	cpu, _, _ := strings.Cut(p.target, "-")
	testenv.Output(t, "ld64.lld", "-arch", cpu, "-platform_version", "macos", "11.0", "11.0", "-e", "_start", "-o", p.file, object)
	testenv.Output(t, "dsymutil", p.file)
	file, err := macho.NewFile(bytes.NewReader(harness.ReadFile(t, p.file)))
	if err != nil {
		t.Fatal(err)
	}
	const uuidCommand = 0x1b
	u := file.Loads[slices.IndexFunc(file.Loads, func(l macho.Load) bool { return l.Raw()[0] == uuidCommand })].Raw()[8:]
	p.codeView = slices.Concat([]byte("RSDS"), []byte{u[3], u[2], u[1], u[0], u[5], u[4], u[7], u[6]}, u[8:], []byte("\x00\x00\x00\x00bare\x00"))
	p.exception, p.cause = "Exception Code: 1, Exception Flags: 1, Exception Address: %d", "EXC_BAD_ACCESS: nothing is mapped at 0x10"
}

func (p *bareProgram) linkForAndroid(t *testing.T, object string) {
	p.file, p.path = filepath.Join(filepath.Dir(object), "libbare.so"), "/data/app/example/base.apk/libbare.so"
	testenv.Output(t, "ld.lld", "-shared", "-e", "start", "--build-id=0x"+bareBuildID, "-o", p.file, object)
	p.codeView = []byte("LEpB")
	for i := range len(bareBuildID) / 2 {
		p.codeView = append(p.codeView, byte(i))
	}
	p.exception, p.cause = "Exception Code: 11, Exception Flags: 1, Exception Address: %d", "SIGSEGV: nothing is mapped at 0x10"
}

// crash returns a minidump of a call that lands shift bytes after store, and that blames the address fault.
// The second copy is listed as a library that has no file.
func (p *bareProgram) crash(t *testing.T, shift int, fault uint64, library string) string {
	t.Helper()
	const contextSize = 1232
	out := []byte(testenv.Output(t, p.run[0], append(p.run[1:], fmt.Sprint(shift))...))
	sp, context, stack := binary.LittleEndian.Uint64(out), out[8:][:contextSize], out[8+contextSize:]
	flagsAt := 0
	if p.cpu == "AMD64" {
		flagsAt = 48
	}
	binary.LittleEndian.PutUint32(context[flagsAt:], p.contextFlags)
	for word := range slices.Chunk(stack, 8) {
		// As pointer authentication does in an address space of 39 bits.
		if p.name == "Android arm64" && binary.LittleEndian.Uint64(word)-bareBase < uint64(p.size) {
			word[5] = 0x5a
		}
	}
	text := fmt.Sprintf(`--- !minidump
Streams:
- {Type: SystemInfo, Processor Arch: %s, Platform ID: %s}
- Type: ThreadList
  Threads:
  - {Thread Id: 7, Context: '', Stack: {Start of Memory Range: %d, Content: '%x'}}
- {Type: Exception, Thread ID: 7, Exception Record: {%s}, Thread Context: '%x'}
- Type: ModuleList
  Modules:
  - {Base of Image: %d, Size of Image: %d, Time Date Stamp: %d, Module Name: '%s', CodeView Record: '%x'}
  - {Base of Image: %d, Size of Image: %[8]d, Module Name: '%[13]s', CodeView Record: '%x'}
  - {Base of Image: 0x10000, Size of Image: 0x10000000, Module Name: host, CodeView Record: ''}
- {Type: MemoryList, Memory Ranges: [{Start of Memory Range: %[7]d, Content: '%[15]x'}]}
`, p.cpu, p.platform, sp, stack, fmt.Sprintf(p.exception, fault), context, bareBase, p.size, p.timestamp, p.path, p.codeView,
		bareBase+secondCopy, library, "RSDS another identity\x00\x00\x00\x00", p.dumpedImage)
	dir := testenv.TempDir(t)
	return testenv.Compile(t, "crash.dmp", "yaml2obj", harness.WriteFile(t, filepath.Join(dir, "crash.yaml"), []byte(text)))
}

func TestMinidumpsOfOtherSystems(t *testing.T) {
	t.Parallel()
	for _, system := range foreignSystems {
		t.Run(system.name, func(t *testing.T) {
			t.Parallel()
			p := system.build(t)
			dump, folder := p.crash(t, 0, 0x10, "unused"), filepath.Dir(p.file)
			trace := traceMinidump(t, "--symbol-dir", folder, dump)
			trace.expect(t, p.cause, bareStack)
			crashed := trace.Threads[0]
			if !strings.HasPrefix(crashed.functions(), bareStack+" host+") || crashed.Incomplete != "no usable file for host" || trace.Modules[1].File != p.file {
				t.Errorf("the stack must go from %s into the host: %+v", p.file, trace)
			}
			traceMinidump(t, "--symbol-dir", symbolFolder(t, p.file), dump).expect(t, p.cause, bareStack)
			p.checkStrayCall(t)
			p.checkSymbolServer(t, dump)

			bare := traceMinidump(t, dump)
			want := crashed.addresses()[:1]
			if p.platform == "MacOSX" {
				p.checkSystemLibrary(t)
			}
			if !slices.Equal(bare.Threads[0].addresses(), want) || !bare.Modules[1].Missing || bare.Modules[2].Missing {
				t.Errorf("with no files, want frames at %v: %+v", want, bare)
			}
			if p.platform == "Win32NT" {
				p.checkPDBAlone(t, dump)
			}
		})
	}
}

// checkSymbolServer has nothing on this machine.
func (p *bareProgram) checkSymbolServer(t *testing.T, dump string) {
	t.Helper()
	store, _ := dumpToStore(t, p.file)
	url, _ := serveFolder(t, store)
	run := harness.New(t, "backtrace", "--symbol-server", url, dump)
	run.Env = append(run.Env, "SKINK_CACHE_DIR="+testenv.TempDir(t))
	mustMatch(t, run.Exits(0).Stdout, `(?s) store at .* fail at .* inner at .* outer at .* start at `)
}

// checkPDBAlone takes the binary away. Only x86 has its unwind information in the PDB, but a full dump holds the binary.
func (p *bareProgram) checkPDBAlone(t *testing.T, dump string) {
	t.Helper()
	folder := filepath.Dir(moveAway(t, strings.TrimSuffix(p.file, "exe")+"pdb"))
	traceMinidump(t, "--symbol-dir", folder, dump).expect(t, p.cause, map[string]string{"X86": bareStack, "ARM64": "store"}[p.cpu])
	p.dumpedImage = p.image
	traceMinidump(t, "--symbol-dir", folder, p.crash(t, 0, 0x10, "unused")).expect(t, p.cause, bareStack)
}

// checkStrayCall has the program call outside every module. Only the exception tells that from generated code.
func (p *bareProgram) checkStrayCall(t *testing.T) {
	t.Helper()
	const shift = 8 * secondCopy
	trace := traceMinidump(t, "--exe", p.file, p.crash(t, shift, 0x10, "unused"))
	frames := trace.Threads[0].Frames
	if len(frames) != 1 {
		t.Fatalf("a stack was guessed from unknown code: %+v", frames)
	}
	var pc uint64
	if _, err := fmt.Sscan(frames[0].Address, &pc); err != nil {
		t.Fatal(err)
	}
	trace = traceMinidump(t, "--exe", p.file, p.crash(t, shift, pc, "unused"))
	if got := trace.Threads[0].own(); got != "fail inner outer start" {
		t.Errorf("after a stray call: %q\n%+v", got, trace)
	}
}

// checkSystemLibrary crashes in a frameless function of a library whose file is not at hand.
func (p *bareProgram) checkSystemLibrary(t *testing.T) {
	t.Helper()
	dump := p.crash(t, secondCopy, 0x10, "/usr/lib/system/libsystem_kernel.dylib")
	with, without := traceMinidump(t, "--exe", p.file, dump), traceMinidump(t, dump)
	with.expect(t, p.cause, "fail inner outer start")
	if got, want := without.Threads[0].addresses(), with.Threads[0].addresses(); !slices.Equal(got, want) {
		t.Errorf("frame pointers lead through %v, and tables through %v", got, want)
	}
}
