package unwind_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
)

// assembleLibrary is assemble for Windows and macOS.
func assembleLibrary(t *testing.T, target foreign.Target, name, source string, linkerFlags ...string) program {
	t.Helper()
	input := filepath.Join(t.TempDir(), "code.s")
	if err := os.WriteFile(input, []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	compiled := testenv.Compile(t, "code.o", "clang", "-c", "--target="+target.Triple, input)
	path := filepath.Join(filepath.Dir(input), name)
	if target.Toolchain == foreign.Apple {
		testenv.Output(t, "ld64.lld", "-dylib", "-arch", target.Arch.String(), "-platform_version", "macos", "11.0", "11.0", "-o", path, compiled)
	} else {
		testenv.Output(t, "lld-link", append(linkerFlags, "-dll", "-noentry", "-safeseh:no", "-debug:symtab", "-out:"+path, compiled)...)
	}
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	m := module.New(file, nil)
	t.Cleanup(m.Close)
	p := program{spaceOf(file), file, map[string]uint64{}}
	p.regions[0].Module, p.regions[0].StartsThreads = m.Unwind(), module.StartsThreads(name)
	p.regions[0].Start++ // a library of macOS is linked at zero
	for line := range strings.Lines(testenv.Output(t, "llvm-nm", path)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			p.at[fields[2]], _ = strconv.ParseUint(fields[0], 16, 64)
		}
	}
	return p
}

func TestWalkWindowsAMD64(t *testing.T) {
	const rsi, rbp = 4, 6
	p := assembleLibrary(t, foreign.WindowsAMD64, "NTDLL.dll", `
	.globl RtlUserThreadStart
	.seh_proc RtlUserThreadStart
RtlUserThreadStart: push %rax; .seh_stackalloc 8; .seh_endprologue; call *%rax
inStart: int3; .seh_endproc
	.seh_proc plain
plain:	push %rax; .seh_stackalloc 8; .seh_endprologue; call *%rax
inPlain: nop; pop %rax
noCall:	ret; .seh_endproc
	.seh_proc byRSI
byRSI:	push %rsi; .seh_pushreg %rsi; mov %rsp, %rsi; .seh_setframe %rsi, 0; .seh_endprologue; call *%rax
inByRSI: int3; .seh_endproc
	.seh_proc dispatcher
dispatcher: .seh_pushframe; .seh_endprologue; call *%rax
inDispatcher: int3; .seh_endproc
wine:	mov %rsp, %rdx; lea 0x4f0(%rsp), %rcx; call plain
inWine:	int3
probe:	push %rsi
inProbe: pop %rsi; ret
restorer: mov $15, %eax; syscall; ret
switches: jmp *%rax
`, "-export:RtlUserThreadStart")
	at := p.at
	context := make([]uint64, 0x100/8)
	context[0x98/8], context[0xf8/8] = stackStart+8*uint64(2+len(context)), at["byRSI"]
	p.check(t, []walkCase{
		{"zero ends a stack", nil, []uint64{0, 0}, []uint64{at["inPlain"]}, unwind.Whole},
		{"other data does not", nil, []uint64{0, 1}, []uint64{at["inPlain"]}, unwind.BadReturnAddress},
		{"start of a thread", nil, []uint64{0, at["inStart"], 0, at["inPlain"]}, []uint64{at["inPlain"], at["inStart"]}, unwind.Whole},
		{"leaf", nil, []uint64{at["inStart"]}, []uint64{at["switches"], at["inStart"]}, unwind.Whole},
		{"leaf with no call before its caller", nil, []uint64{at["noCall"]}, []uint64{at["switches"]}, unwind.BadReturnAddress},
		{"no signal trampoline", nil, []uint64{at["inStart"]}, []uint64{at["restorer"], at["inStart"]}, unwind.Whole},
		{
			"rsi survives code without an entry", registers{rsi: 1},
			[]uint64{stackStart + 24, at["inByRSI"], 0, 0, at["inStart"]},
			[]uint64{at["inProbe"], at["inByRSI"], at["inStart"]}, unwind.Whole,
		},
		{
			"rbp is no chain", registers{rbp: stackStart + 16},
			[]uint64{0, at["inWine"] + 1, 0, at["inStart"]}, []uint64{at["inPlain"], at["inWine"] + 1}, unwind.NoRule,
		},
		{
			"machine frame", nil, []uint64{0, at["inDispatcher"], at["byRSI"], 0, 0, stackStart + 56, 0, at["inStart"]},
			[]uint64{at["inPlain"], at["inDispatcher"], at["byRSI"], at["inStart"]}, unwind.Whole,
		},
		{
			"Wine's dispatcher", nil, slices.Concat([]uint64{0, at["inWine"]}, context, []uint64{at["inStart"]}),
			[]uint64{at["inPlain"], at["inWine"], at["byRSI"], at["inStart"]}, unwind.Whole,
		},
	})
	p.regions[0].StartsThreads = false
	p.check(t, []walkCase{{"zero in another library", nil, []uint64{0, 0}, []uint64{at["inPlain"]}, unwind.BadReturnAddress}})
}

func TestWalkWindowsX86(t *testing.T) {
	const ebp = 5
	p := assembleLibrary(t, foreign.WindowsX86, "ntdll.dll", `
framed:	push %ebp; mov %esp, %ebp; push %eax; call *%eax
inFramed: push %eax; call *%eax
again:	pop %ebp; ret
prolog:	push $0; push %fs:0; mov 16(%esp), %eax; mov %ebp, 16(%esp); lea 16(%esp), %ebp; sub %eax, %esp; push -8(%ebp); ret
epilog:	pop %ecx; mov %ebp, %esp; pop %ebp; push %ecx; ret
guarded: push $8; push $0; call prolog; call *%eax
inGuarded: call epilog; ret
ehProlog: push $-1; push %eax; mov %fs:0, %eax; push %eax; mov 12(%esp), %eax; mov %esp, %fs:0; mov %ebp, 12(%esp); lea 12(%esp), %ebp; push %eax; ret
catching: mov $0, %eax; call ehProlog; call *%eax
inCatching: call epilog; ret
frameless: push %eax; call *%eax
inFrameless: push %eax; push %eax; push %eax; push %eax; call *%eax; ret
dispatcher: mov 4(%esp), %ecx; mov (%esp), %ebx; push %ecx; push %ebx; call framed
inDispatcher: int3
`)
	at := p.at
	context := make([]uint64, 0xcc/4)
	context[0xb8/4], context[0xc4/4], context[0xb4/4] = at["framed"], stackStart+4*uint64(4+len(context)), stackStart+4*uint64(5+len(context))
	p.check(t, []walkCase{
		{
			"callees that pop their arguments", registers{ebp: stackStart},
			[]uint64{stackStart + 12, at["inFramed"], 7, stackStart + 28, at["inGuarded"], 7, 7, 0, 0},
			[]uint64{at["again"], at["inFramed"], at["inGuarded"]}, unwind.Whole,
		},
		{
			"_EH_prolog", registers{ebp: stackStart},
			[]uint64{stackStart + 12, at["inCatching"], 7, stackStart + 24, at["inGuarded"], 7, 0, 0},
			[]uint64{at["again"], at["inCatching"], at["inGuarded"]}, unwind.Whole,
		},
		{
			"no frame pointer", registers{ebp: stackStart},
			[]uint64{stackStart + 16, at["inFrameless"], at["inFramed"], at["inFramed"], 0, at["inGuarded"]},
			[]uint64{at["again"], at["inFrameless"]}, unwind.NoRule,
		},
		{
			"exception", registers{ebp: stackStart},
			slices.Concat([]uint64{1, at["inDispatcher"], 0, stackStart + 16}, context, []uint64{at["inGuarded"], 0, 0}),
			[]uint64{at["again"], at["inDispatcher"], at["framed"], at["inGuarded"]}, unwind.Whole,
		},
	})
}

func TestWalkMacARM64(t *testing.T) {
	const fp, signature = 29, 0x1234 << 48
	p := assembleLibrary(t, foreign.MacARM64, "libsystem_pthread.dylib", `
	.globl _thread_start
_thread_start: stp xzr, xzr, [sp, #-16]!
	blr x8
	brk #1
_framed: .cfi_startproc
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	.cfi_def_cfa w29, 16
	.cfi_offset w30, -8
	.cfi_offset w29, -16
	blr x8
	nop
	ldp x29, x30, [sp], #16
	ret
	.cfi_endproc
`)
	inStart, inFramed := p.at["_thread_start"]+8, p.at["_framed"]+12
	p.check(t, []walkCase{
		{"start of a thread", registers{fp: stackStart}, []uint64{1, inStart | signature}, []uint64{inFramed, inStart}, unwind.Whole},
		{"zero ends a stack", registers{fp: stackStart}, []uint64{0, signature}, []uint64{inFramed}, unwind.Whole},
	})

	// The system's libraries are seldom at hand.
	for startsThreads, want := range map[bool]unwind.End{true: unwind.Whole, false: unwind.NoRule} {
		w := unwind.NewWalker()
		w.SetSystem(arch.Apple)
		p.regions[1].StartsThreads = startsThreads
		frames, end := w.Walk(p.fakeSpace, arch.ARM64, regsAt(arch.ARM64, inFramed, registers{fp: stackStart}), stackOf(arch.ARM64, 0, jit+8), nil)
		if len(frames) != 2 || frames[1].PC != addr.Runtime(jit+8) || end != want {
			t.Errorf("threads start there: %v; %d frames (%v)", startsThreads, len(frames), end)
		}
	}
}

// On Linux this code would be a process's start. Elsewhere the entry point is called by the system.
func TestEntryPointHasACaller(t *testing.T) {
	text := []byte{0x50, 0xff, 0xd0, 0x0f, 0x0b} // push %rax; call *%rax; ud2
	for system, want := range map[arch.System]bool{arch.Linux: true, arch.Apple: false, arch.Windows: false} {
		m := unwind.NewModule(unwind.Binary{Arch: arch.AMD64, System: system, Entry: 16, BytesAt: func(a addr.File) []byte {
			return text[min(a-16, addr.File(len(text))):]
		}})
		if got := slices.ContainsFunc(m.Describe(17), func(d unwind.Description) bool { return d.Table == "entry point" }); got != want {
			t.Errorf("system %d: %v", system, m.Describe(17))
		}
	}
}
