package test

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

const laidStack = 0x7000

// layOut writes a minidump of one thread, from words by their offsets. The nth library is at n MiB, from 1 on.
func layOut[Word uint32 | uint64](t *testing.T, system string, context, stack map[int]Word, libraries ...string) string {
	t.Helper()
	bytes := func(words map[int]Word) []byte {
		data := make([]byte, 2048)
		for offset, word := range words {
			_, _ = binary.Encode(data[offset:], binary.LittleEndian, word)
		}
		return data
	}
	text := fmt.Sprintf(`--- !minidump
Streams:
- {Type: SystemInfo, %s}
- {Type: ThreadList, Threads: [{Thread Id: 7, Context: '%x', Stack: {Start of Memory Range: %d, Content: '%x'}}]}
- Type: ModuleList
  Modules:
`, system, bytes(context), laidStack, bytes(stack))
	for i, name := range libraries {
		text += fmt.Sprintf("  - {Base of Image: %d, Size of Image: 0x1000, Module Name: '%s', CodeView Record: '%x'}\n",
			(i+1)<<20, name, "RSDS\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x01\x00\x00\x00app.pdb\x00")
	}
	return testenv.Compile(t, "crash.dmp", "yaml2obj", harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "crash.yaml"), []byte(text)))
}

func TestMacStacksCrossSignalsAndEndOnlyWhereThreadsStart(t *testing.T) {
	t.Parallel()
	const app, platform, dyld = 1 << 20, 2 << 20, 3 << 20
	const kernelFrame, savedFP = 0x40, 0x40 + 176 + 29*8
	trace := func(outermost uint64) string {
		return harness.New(t, "backtrace", layOut(t, "Processor Arch: ARM64, Platform ID: MacOSX",
			map[int]uint64{0: 0x400007, 240: laidStack, 248: platform + 0x20, 256: laidStack, 264: app + 0x10},
			map[int]uint64{
				0: laidStack + 0x30, 8: platform + 0x20, // the handler's record
				0x30: laidStack + 0x500, 0x38: app + 0x904, // that of _sigtramp
				kernelFrame + 144: 816, kernelFrame + 152: laidStack + kernelFrame + 160,
				savedFP: laidStack + 0x500, savedFP + 8: app + 0x904, savedFP + 16: laidStack + 0x500, savedFP + 24: 0x5a<<48 | app + 0x100,
				0x500: laidStack + 0x510, 0x508: app + 0x904, 0x510: 0, 0x518: outermost,
			}, "/bin/app", "/usr/lib/system/libsystem_platform.dylib", "/usr/lib/dyld")).Exits(0).Stdout
	}
	const frames = `app\+0x10\n.*platform.dylib\+0x1f\n  <signal handler called>\n.*app\+0x100\n.*app\+0x903\n`
	mustMatch(t, trace(dyld+8), frames+`.*dyld\+0x7\n\n`)
	mustMatch(t, trace(0), frames+`  \[incomplete stack\]`)
}

func TestASearchThatLeavesAChoiceShows(t *testing.T) {
	t.Parallel()
	const app = 1 << 20
	sym := textFile(t, `MODULE windows x86 111111111111111111111111111111111 app.pdb
FUNC 100 100 0 inner
FUNC 200 100 0 outer
STACK WIN 0 100 100 3 0 0 0 10 0 0 0
STACK WIN 0 200 100 0 0 0 0 0 0 0 0
`)
	trace := func(stack map[int]uint32) string {
		dump := layOut(t, "Processor Arch: X86, Platform ID: Win32NT", map[int]uint32{0: 0x1003f, 184: app + 0x110, 196: laidStack}, stack, "app.exe")
		return harness.New(t, "backtrace", "--exe", sym, dump).Exits(0).Stdout
	}
	mustMatch(t, trace(map[int]uint32{16: app + 0x210}), `inner .*\n.* outer `)
	mustMatch(t, trace(map[int]uint32{8: app + 0x220, 16: app + 0x210}), `inner .*\n  <uncertain from here on.*\n.* outer `)
}
