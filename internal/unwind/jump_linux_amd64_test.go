package unwind_test

import (
	"testing"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/steptest"
	"github.com/skink-profiler/skink/test/testenv"
)

// A stack may be cut short while a jump overwrites the way to a caller, but is never false.
func TestEveryInstructionOfJumps(t *testing.T) {
	testenv.Slow(t)
	const source = " -O2 -Wl,-z,now testdata/jumps.c"
	// A shared libgcc would take more steps to bind its imports than to unwind.
	const cleanUps = " -fexceptions -static-libgcc" + source
	for _, tc := range []struct {
		name, build string
		emulated    arch.Arch
		wholeShare  int
	}{
		{name: "throw", build: "g++ -D_FORTIFY_SOURCE=2 -static-libstdc++ -static-libgcc" + source, wholeShare: 95},
		{name: "panic", build: "rustc -O testdata/panics.rs", wholeShare: 95},
		{name: "musl", build: "musl-gcc -static" + source, wholeShare: 95},
		{name: "i386", build: i386Compilers["gcc"] + cleanUps + i386Dynamic, wholeShare: 95},
		{name: "arm64", build: "aarch64-linux-gnu-gcc" + cleanUps, emulated: arch.ARM64, wholeShare: 80},
		// Here the whole second phase of a throw works on the thrower's saved registers.
		{name: "arm", build: "arm-linux-gnueabihf-gcc" + cleanUps, emulated: arch.ARM, wholeShare: 50},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			path := compile(t, tc.build)
			var result *steptest.Result
			if tc.emulated == arch.Unknown {
				result = step(t, path, false)
			} else {
				result = emulate(t, tc.emulated, path)
			}
			functions, jumped := readFunctions(t, path), false
			for _, d := range result.Differences {
				if jumped = jumped || d.End == unwind.Jumping; d.False() {
					t.Errorf("in %s:\n%v", functionAt(functions, d.Want[0]), d)
				}
			}
			t.Logf("%d of %d stacks are whole", result.Whole, result.Steps)
			if !jumped || result.Whole*100 < result.Steps*tc.wholeShare {
				t.Errorf("%d of %d stacks are whole; want %d%%, and some that end at a jump", result.Whole, result.Steps, tc.wholeShare)
			}
		})
	}
}

// musl has no tables, and starts a thread in a function that never returns.
func TestEveryInstructionWithMusl(t *testing.T) {
	testenv.Slow(t)
	for _, flags := range []string{"-O2", "-O2 -static"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			path := compile(t, "musl-gcc "+flags+" -pthread testdata/awkward.c")
			functions, result := readFunctions(t, path), step(t, path, false)
			for _, d := range result.Differences {
				if d.False() {
					t.Errorf("in %s:\n%v", functionAt(functions, d.Want[0]), d)
				}
			}
			if result.Threads != 4 || result.Whole*100 < result.Steps*98 {
				t.Errorf("%d of %d stacks are whole, in %d threads; want 98%%, in 4", result.Whole, result.Steps, result.Threads)
			}
		})
	}
}

// The emulator steps only a program's first thread. Unlike glibc, musl does not clear the new one's frame pointer.
func TestMuslThreadStartsOnARM64(t *testing.T) {
	p := assemble(t, "aarch64-linux-gnu", `
_start:	brk #0
	.cfi_startproc
clone:	mov x8, #220; svc #0
tests:	cbz x0, 1f; ret
1:	ldp x1, x0, [sp], #16; blr x1
inClone: mov x8, #93; svc #0; .cfi_endproc
start:	ret
`)
	const lr = 30
	p.check(t, []walkCase{
		{"in the thread's function", registers{lr: p.at["inClone"]}, nil, []uint64{p.at["start"], p.at["inClone"]}, unwind.Whole},
		{"before that", registers{0: 0, lr: p.at["start"]}, nil, []uint64{p.at["tests"]}, unwind.Whole},
	})
}
