package minidump

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/test/testenv"
)

// build has yaml2obj write a minidump of those streams.
func build(t testing.TB, streams ...string) []byte {
	t.Helper()
	source := filepath.Join(t.TempDir(), "dump.yaml")
	if err := os.WriteFile(source, []byte("--- !minidump\nStreams:\n- "+strings.Join(streams, "\n- ")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return []byte(testenv.Output(t, "yaml2obj", source))
}

func parse(data []byte) (*dump.Process, error) {
	return Read("crash.dmp", bytes.NewReader(data), int64(len(data)))
}

func mustParse(t *testing.T, data []byte) *dump.Process {
	t.Helper()
	parsed, err := parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func words(values ...uint32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

func system(cpu, platform string) string {
	return fmt.Sprintf("{Type: SystemInfo, Processor Arch: %s, Platform ID: %s}", cpu, platform)
}

func raw(kind uint32, data []byte) string {
	return fmt.Sprintf("{Type: %#x, Content: '%x'}", kind, data)
}

func text(kind uint32, content string) string {
	return fmt.Sprintf("{Type: %#x, Text: %q}", kind, content)
}

func x86Context(pc uint32) []byte {
	return words(append(append([]uint32{0x10007}, make([]uint32, 45)...), pc, 0, 0, 0x9000)...)
}

// threads lists x86 threads, each of which is at the address that is its ID.
func threads(ids ...uint32) string {
	var list []string
	for _, id := range ids {
		list = append(list, fmt.Sprintf("{Thread Id: %d, Context: '%x', Stack: {Start of Memory Range: 0x9000, Content: '01020304'}}", id, x86Context(id)))
	}
	return "{Type: ThreadList, Threads: [" + strings.Join(list, ", ") + "]}"
}

func module(base, size uint64, name, codeView string) string {
	return fmt.Sprintf("{Base of Image: %d, Size of Image: %d, Time Date Stamp: 0xabc, Module Name: '%s', CodeView Record: '%x'}", base, size, name, codeView)
}

func modules(list ...string) string {
	return "{Type: ModuleList, Modules: [" + strings.Join(list, ", ") + "]}"
}

const guid = "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"

// windowsDump has most kinds of streams. Its second thread crashed, and is named as its module is.
func windowsDump(t testing.TB) []byte {
	const unknownOffset = 0xfeedface
	data := build(t, system("X86", "Win32NT"), threads(1, 2, 3),
		fmt.Sprintf("{Type: Exception, Thread ID: 2, Exception Record: {Exception Code: 0xC00000FD, Exception Address: 0x2a}, Thread Context: '%x'}", x86Context(0x2a)),
		modules(module(0x1000, 0x3000, "größe😀", "RSDS"+guid+"\x1a\x00\x00\x00C:\\a.pdb\x00"),
			module(0xffffffff80000000, 0x1000, "old.dll", "NB10\x00\x00\x00\x00\x04\x03\x02\x01\x02\x00\x00\x00old.pdb\x00")),
		raw(threadNames, words(1, 2, unknownOffset, 0)), raw(breakpadInfo, words(3, 3, 2)), raw(miscInfo, words(24, 1, 77, 0, 0, 0)),
		"{Type: MemoryList, Memory Ranges: [{Start of Memory Range: 0x9002, Content: '030405'}, {Start of Memory Range: 0x9005, Content: '06'}]}",
		`{Type: MemoryInfoList, Memory Ranges: [
  {Base Address: 0x1000, Allocation Protect: [PAGE_READ_ONLY], Region Size: 0x1000, State: [MEM_COMMIT], Type: [MEM_IMAGE]},
  {Base Address: 0x2000, Allocation Protect: [PAGE_EXECUTE_READ], Region Size: 0x3000, State: [MEM_COMMIT], Type: [MEM_IMAGE]}]}`)
	return bytes.Replace(data, words(unknownOffset), words(uint32(bytes.Index(data, []byte("g\x00r\x00"))-4)), 1)
}

func TestWindows(t *testing.T) {
	parsed := mustParse(t, windowsDump(t))
	var got []string
	for _, thread := range parsed.Threads {
		got = append(got, fmt.Sprintf("%d %q %v %s", thread.TID, thread.Name, thread.Regs.PC, thread.NoRegs))
	}
	stack := make([]byte, 9)
	got = append(got, fmt.Sprint(parsed.PID, " ", parsed.Cause), fmt.Sprintf("%d", stack[:parsed.Read(0x9001, stack)]))
	want := []string{`2 "größe😀" 0x2a `, `1 "" 0x1 `, `3 "" 0x3 ` + wasWriting, "77 EXCEPTION_STACK_OVERFLOW at 0x2a", "[2 3 4 5 6]"}
	wantModules := []dump.Module{
		{Path: "größe😀", DebugPath: `C:\a.pdb`, DebugID: "030201000504070608090A0B0C0D0E0F1A", CodeID: "00000ABC3000", Base: 0x1000, End: 0x4000, IsProgram: true},
		{Path: "old.dll", DebugPath: "old.pdb", DebugID: "010203042", CodeID: "00000ABC1000", Base: 0x80000000, End: 0x80001000},
	}
	wantCode := []event.Map{{Start: 0x2000, End: 0x4000, Offset: 0x1000, Path: "größe😀"}, {Start: 0x4000, End: 0x5000}}
	if diff := cmp.Diff([]any{want, wantModules, wantCode}, []any{got, parsed.Modules, parsed.Code}); diff != "" || parsed.OnlyModules || parsed.Gaps != nil {
		t.Error(diff, parsed.OnlyModules, parsed.Gaps)
	}
}

func linuxDump(t testing.TB) []byte {
	return build(t, system("X86", "Android"), threads(1, 2), raw(breakpadInfo, words(2, 0, 2)),
		modules(module(0x1000, 0x100, "/base.apk/a.so", "LEpB\xab\xcd"), module(0x4000, 0x100, "/base.apk/b.so", "LEpB"+strings.Repeat("\x00", 16))),
		text(linuxStatus, "Name:\tapp\nTgid:\t12\n"), text(linuxCommand, "app\x00-v\x00"),
		text(linuxMaps, `1000-2000 r--p 8000 01:02 3 /base.apk
2000-3000 ---p 0 00:00 0
3000-4000 r-xp 9000 01:02 3 /base.apk
4000-5000 r-xp a000 01:02 3 /base.apk
5000-6000 rwxp 0 00:00 0
6000-7000 r-xp 0 01:02 4 /boot.oat
`))
}

func TestLinux(t *testing.T) {
	parsed := mustParse(t, linuxDump(t))
	want := []event.Map{
		{Start: 0x3000, End: 0x4000, Offset: 0x2000, Path: "/base.apk/a.so"}, {Start: 0x4000, End: 0x5000, Path: "/base.apk/b.so"},
		{Start: 0x5000, End: 0x6000}, {Start: 0x6000, End: 0x7000, Path: "/boot.oat"},
	}
	if diff := cmp.Diff(want, parsed.Code); diff != "" {
		t.Error(diff)
	}
	got := []any{parsed.PID, parsed.Command, parsed.Cause, parsed.Threads[0].TID, parsed.Modules[0].CodeID, parsed.Modules[1].DebugID}
	if diff := cmp.Diff([]any{12, "app -v", "", 2, "abcd", ""}, got); diff != "" {
		t.Error(diff)
	}
}

func TestFullMemoryList(t *testing.T) {
	const content, unknownOffset = "abcdef", 0xfeedface
	data := build(t, system("X86", "Win32NT"), threads(1), raw(memory64List, words(2, 0, unknownOffset, 0, 0x104, 0, 2, 0, 0x100, 0, 4, 0)))
	data = append(bytes.Replace(data, words(unknownOffset), words(uint32(len(data))), 1), content...)
	buf := make([]byte, 8)
	if got := string(buf[:mustParse(t, data).Read(0x101, buf)]); got != "defab" {
		t.Errorf("read %q", got)
	}
}

func TestValidityFlags(t *testing.T) {
	for _, tc := range []struct {
		arch  arch.Arch
		flags uint32
		valid int // general registers; zero for a context that is of no use
	}{
		{arch.AMD64, 0x100001, 1}, {arch.AMD64, 0x100002, 0}, {arch.AMD64, 0x100003, 16}, {arch.AMD64, 0x100000, 16}, {arch.AMD64, 0, 0},
		{arch.I386, 0x10001, 2}, {arch.I386, 0x10007, 8},
		{arch.ARM64, 0x400001, 3}, {arch.ARM64, 0x400002, 0}, {arch.ARM64, 0x80000002, 32}, {arch.ARM64, 0x80000004, 0},
		{arch.ARM, 0x40000002, 15}, {arch.ARM, 0x200001, 2},
	} {
		data := bytes.Repeat([]byte{2}, 1232)
		copy(data[layouts[tc.arch].flags:], words(tc.flags))
		c := cursor.New("context", data)
		regs, ok := parseContext(&c, tc.arch)
		valid := 0
		for reg := range arch.Reg(arch.RegCount) {
			if _, known := regs.Get(reg); known && ok {
				valid++
			}
		}
		if valid != tc.valid {
			t.Errorf("%v with flags %#x has %d registers, want %d", tc.arch, tc.flags, valid, tc.valid)
		}
	}
}

func TestCauses(t *testing.T) {
	for _, tc := range []struct {
		family arch.System
		e      exception
		want   string
	}{
		{arch.Windows, exception{code: 0xc0000005, parameters: []uint64{8, 0x20}}, "EXCEPTION_ACCESS_VIOLATION: execution at 0x20"},
		{arch.Windows, exception{code: 0xc0000005, address: 1}, "EXCEPTION_ACCESS_VIOLATION at 0x1"},
		{arch.Windows, exception{code: 0xc0000409, address: 1, parameters: []uint64{7}}, "STATUS_STACK_BUFFER_OVERRUN at 0x1: abort was called"},
		{arch.Windows, exception{code: 0xe0001234, address: 1}, "exception 0xe0001234 at 0x1"},
		{arch.Apple, exception{code: 5, flags: 0x10002}, "SIGABRT"},
		{arch.Apple, exception{code: 6, flags: 1, address: 2}, "EXC_BREAKPOINT (code 0x1) at 0x2"},
		{arch.Linux, exception{code: 6, flags: 0xfffffffa}, "SIGABRT"},
		{arch.Linux, exception{code: 7, flags: 2, address: 3}, "SIGBUS: no page backs the memory at 0x3"},
		{arch.Linux, exception{code: 0xffffffff}, ""},
	} {
		if got := tc.e.describe(tc.family); got != tc.want {
			t.Errorf("%+v is %q, want %q", tc.e, got, tc.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	good := build(t, system("X86", "Linux"), threads(1))
	for want, data := range map[string][]byte{
		"from MIPS":             build(t, system("MIPS", "Linux"), threads(1)),
		"unknown processor":     build(t, system("0x77", "Linux"), threads(1)),
		"unknown system":        build(t, system("X86", "Solaris"), threads(1)),
		"what system":           build(t, threads(1)),
		"no threads":            build(t, system("X86", "Linux")),
		"big-endian":            slices.Concat([]byte("PMDM"), good[4:]),
		"its version is 0x7878": slices.Concat([]byte("MDMPxx"), good[6:]),
	} {
		if _, err := parse(data); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "crash.dmp: ") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryCutIsNamed(t *testing.T) {
	for _, whole := range [][]byte{windowsDump(t), linuxDump(t)} {
		usable := 0
		for size := len(signature); size < len(whole); size++ {
			parsed, err := parse(whole[:size])
			message := fmt.Sprint(err)
			if err == nil {
				usable++
				message = strings.Join(parsed.Gaps, "\n")
				checkConsistent(t, parsed)
			}
			if !strings.Contains(message, "cut short") {
				t.Fatalf("cut to %d of %d bytes: %q", size, len(whole), message)
			}
		}
		if usable < len(whole)/2 {
			t.Errorf("only %d of %d cuts left anything", usable, len(whole))
		}
	}
}

func checkConsistent(t *testing.T, parsed *dump.Process) {
	t.Helper()
	var reached addr.Runtime
	for i, m := range parsed.Code {
		if m.Start < reached || m.End <= m.Start {
			t.Fatalf("the code is out of order: %+v", parsed.Code)
		}
		reached = m.End
		if i < 8 {
			parsed.Image(&m)
		}
	}
	for _, thread := range parsed.Threads {
		sp, _ := thread.Regs.Get(parsed.Arch.SP())
		parsed.Read(addr.Runtime(sp), make([]byte, 64))
	}
}

func FuzzRead(f *testing.F) {
	f.Add(windowsDump(f))
	f.Add(linuxDump(f))
	header := make([]byte, 4096)
	copy(header[0x3c:], slices.Concat(words(0x40, 0x4550, 1<<16, 0, 0, 0, 0), []byte(".text\x00\x00\x00"), words(16, 16, 16, 512)))
	f.Add(build(f, system("AMD64", "Win32NT"), threads(1), modules(module(0x1000, 0x1000, "a.exe", "")),
		raw(memory64List, words(1, 0, 32, 0, 0x8000, 0, 16, 0)),
		fmt.Sprintf("{Type: MemoryList, Memory Ranges: [{Start of Memory Range: 0x1000, Content: '%x'}]}", header)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if parsed, err := parse(data); err == nil {
			checkConsistent(t, parsed)
		}
	})
}
