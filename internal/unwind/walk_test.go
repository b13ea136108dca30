package unwind_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/testenv"
)

const (
	stackStart = 0x7000_0000
	jit        = 0x5000_0000 // executable, with no module
)

// fakeSpace counts its lookups.
type fakeSpace struct {
	regions []*unwind.Region
	version uint64
	finds   int
}

func (s *fakeSpace) Version() uint64 { return s.version }

func (s *fakeSpace) Find(a addr.Runtime) *unwind.Region {
	s.finds++
	for _, r := range s.regions {
		if r.Start <= a && a < r.End {
			return r
		}
	}
	return nil
}

// spaceOf loads a file where it was linked.
func spaceOf(file *object.File) *fakeSpace {
	base := addr.Runtime(file.Base)
	return &fakeSpace{version: 1, regions: []*unwind.Region{
		{Start: base, End: base + addr.Runtime(file.ImageSize()), Base: base, Module: module.New(file, nil).Unwind()},
		{Start: jit, End: jit + 0x1000},
	}}
}

// program is assembled code, for stacks that are laid out by hand.
type program struct {
	*fakeSpace
	file *object.File
	at   map[string]uint64 // its labels
}

func assemble(t testing.TB, target, source string) program {
	t.Helper()
	input := filepath.Join(t.TempDir(), "code.s")
	if err := os.WriteFile(input, []byte(".globl _start\n"+source), 0o644); err != nil {
		t.Fatal(err)
	}
	path := testenv.Compile(t, "code", "clang", append(testenv.Linker(t, "lld"), "--target="+target, "-nostdlib", "-static", input)...)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := object.Parse(path, data)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	symbols, err := parsed.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	p := program{spaceOf(file), file, map[string]uint64{}}
	for _, s := range symbols {
		p.at[s.Name] = s.Value
	}
	return p
}

func stackOf(a arch.Arch, words ...uint64) *unwind.Memory {
	mem := &unwind.Memory{Start: stackStart}
	for _, w := range words {
		mem.Stack = binary.LittleEndian.AppendUint64(mem.Stack, w)[:len(mem.Stack)+a.PtrSize()]
	}
	return mem
}

type registers map[arch.Reg]uint64

func regsAt(a arch.Arch, pc uint64, others registers) *arch.Regs {
	regs := &arch.Regs{PC: addr.Runtime(pc)}
	regs.Set(a.SP(), stackStart)
	for reg, v := range others {
		regs.Set(reg, v)
	}
	return regs
}

// walkCase is a stack, and the frames to be found on it. The first is where the thread is.
type walkCase struct {
	name  string
	regs  registers
	stack []uint64
	want  []uint64
	end   unwind.End
}

func (p program) check(t *testing.T, cases []walkCase) {
	a, w := p.file.Arch, unwind.NewWalker()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			regs, mem := regsAt(a, tc.want[0], tc.regs), stackOf(a, tc.stack...)
			before := *regs
			var frames []unwind.Frame
			var end unwind.End
			walk := func() { frames, end = w.Walk(p.fakeSpace, a, regs, mem, frames[:0]) }
			for range 2 { // cold, then cached
				walk()
				var got []uint64
				for _, f := range frames {
					got = append(got, uint64(f.PC))
				}
				if a == arch.ARM {
					tc.want[0] &^= 1
				}
				if !slices.Equal(got, tc.want) || end != tc.end {
					t.Errorf("got %#x (%v); want %#x (%v)", got, end, tc.want, tc.end)
				}
			}
			if *regs != before {
				t.Error("the walk changed the registers")
			}
			if n := testing.AllocsPerRun(10, walk); n != 0 {
				t.Errorf("a cached walk allocates %v times", n)
			}
		})
	}
}

const amd64Source = `
_start:	.cfi_startproc; .cfi_undefined rip; call *%rax
inStart: .cfi_endproc; hlt
plain:	.cfi_startproc; push %rax; .cfi_def_cfa_offset 16; call plain
inPlain: pop %rax; .cfi_def_cfa_offset 8
noCall:	ret; .cfi_endproc
framed:	.cfi_startproc; push %rbp; mov %rsp, %rbp; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16; call *%rax
inFramed: leave; ret; .cfi_endproc
movesFP: .cfi_startproc; .cfi_register rbp, rbx; call *%rax
inMovesFP: ret; .cfi_endproc
stuck:	.cfi_startproc; .cfi_def_cfa_offset 0; .cfi_offset rip, 0; call *%rax
inStuck: ret; .cfi_endproc
loops:	.cfi_startproc; .cfi_signal_frame; .cfi_def_cfa_offset 0; .cfi_offset rip, 0; nop; .cfi_endproc
bare:	push %rbp; mov %rsp, %rbp
inBare:	jmp inBare
frameless: jmp frameless
restorer: mov $15, %eax; syscall
clone:	syscall
cloned:	test %rax, %rax; jl 1f; jz 1f; ret
1:	hlt
`

func TestWalkAMD64(t *testing.T) {
	const rax, rbx, rbp = 0, 3, 6
	p := assemble(t, "x86_64-linux-gnu", amd64Source)
	start, plain, framed, bare := p.at["inStart"], p.at["inPlain"], p.at["inFramed"], p.at["inBare"]
	// A handler's return address, then a ucontext that ends with rsp and rip.
	signal := slices.Concat([]uint64{p.at["restorer"]}, make([]uint64, 20), []uint64{stackStart + 23*8, p.at["plain"], start})
	altStack := slices.Clone(signal)
	altStack[21] = 0x1000
	p.check(t, []walkCase{
		{"only PC and SP", nil, []uint64{0, plain, 0, start}, []uint64{plain, plain, start}, unwind.Whole},
		{"cut stack", nil, []uint64{0, plain, 0}, []uint64{plain, plain}, unwind.LeftStack},
		{"empty stack", nil, nil, []uint64{plain}, unwind.LeftStack},
		{"return into data", nil, []uint64{0, 42}, []uint64{plain}, unwind.BadReturnAddress},
		{"FP not captured", nil, []uint64{0, start}, []uint64{framed, start}, unwind.Whole},
		{"FP not captured, and no call where it leads", nil, []uint64{0, p.at["noCall"]}, []uint64{framed}, unwind.UnknownRegister},
		{"FP below SP", registers{rbp: 0x1000}, []uint64{0, start}, []uint64{framed}, unwind.BadRule},
		{"FP in another register", registers{rbx: stackStart + 24}, []uint64{0, p.at["inMovesFP"], framed, 0, start},
			[]uint64{plain, p.at["inMovesFP"], framed, start}, unwind.Whole},
		{"no progress", nil, []uint64{0, p.at["inStuck"], p.at["inStuck"]}, []uint64{plain, p.at["inStuck"]}, unwind.BadRule},
		{"signal frames in a circle", nil, []uint64{p.at["loops"]}, slices.Repeat([]uint64{p.at["loops"]}, 65), unwind.BadRule},
		{"trampoline with no table", nil, signal, []uint64{p.at["plain"], p.at["restorer"], p.at["plain"], start}, unwind.Whole},
		{"alternate stack", nil, altStack, []uint64{p.at["plain"], p.at["restorer"], p.at["plain"]}, unwind.LeftStack},
		{"new thread", registers{rax: 0}, []uint64{start}, []uint64{p.at["cloned"]}, unwind.Whole},
		{"blocked in clone", nil, []uint64{start}, []uint64{p.at["cloned"], start}, unwind.Whole},
		{"generated code", registers{rbp: stackStart + 8}, []uint64{0, stackStart + 24, jit + 9, 0, start},
			[]uint64{jit, jit + 9, start}, unwind.Whole},
		{"generated code before its push", registers{rbp: stackStart + 8}, []uint64{jit + 9, 0, start}, []uint64{jit}, unwind.NoRule},
		{"generated code after its push", registers{rbp: stackStart + 16}, []uint64{stackStart + 16, jit + 9, 0, start}, []uint64{jit}, unwind.NoRule},
		{"frame pointer", registers{rbp: stackStart}, []uint64{0, start}, []uint64{bare, start}, unwind.Whole},
		{"after no call", registers{rbp: stackStart}, []uint64{0, p.at["noCall"]}, []uint64{bare}, unwind.BadReturnAddress},
		{"after a call to elsewhere", registers{rbp: stackStart}, []uint64{0, plain, 0, start}, []uint64{bare}, unwind.BadReturnAddress},
		{"a caller's frame pointer", registers{rbp: stackStart + 16}, []uint64{0, framed, 0, start}, []uint64{p.at["frameless"]}, unwind.NoRule},
	})
}

func TestWalkI386(t *testing.T) {
	p := assemble(t, "i386-linux-gnu", `
_start:	.cfi_startproc; .cfi_undefined eip; call *%eax
inStart: .cfi_endproc
	.cfi_startproc; .cfi_escape 0x0f, 3, 0x75, 0x7c, 0x06; call *%eax # the CFA is at [ebp-4]
inRealigned: .cfi_endproc
	.cfi_startproc; .cfi_def_cfa_offset 8; .cfi_offset ebp, -8
inner:	ret; .cfi_endproc
`)
	start, realigned := p.at["inStart"], p.at["inRealigned"]
	p.check(t, []walkCase{
		{"tables", nil, []uint64{stackStart + 12, realigned, stackStart + 20, 0, start}, []uint64{p.at["inner"], realigned, start}, unwind.Whole},
		{"generated code", registers{5: stackStart}, []uint64{0, start}, []uint64{jit, start}, unwind.Whole},
	})
}

func TestWalkARM64(t *testing.T) {
	const fp, lr, signature = 29, 30, 0x2b << 48
	p := assemble(t, "aarch64-linux-gnu", `
_start:	.cfi_startproc; .cfi_undefined x30; blr x0
inStart: .cfi_endproc
	.cfi_startproc; hint 25; .cfi_negate_ra_state; stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8; blr x0
inSigned: .cfi_endproc
leaf:	.cfi_startproc; nop
inLeaf:	ret; .cfi_endproc
restorer: mov x8, 139; svc 0
`)
	start, signed, leaf := p.at["inStart"], p.at["inSigned"], p.at["leaf"]
	context := slices.Concat(make([]uint64, 312/8+30), []uint64{start, stackStart + 4096, leaf})
	p.check(t, []walkCase{
		{"signed", registers{lr: signed}, []uint64{0, start | signature}, []uint64{leaf, signed, start}, unwind.Whole},
		{"LR not captured", nil, nil, []uint64{leaf}, unwind.UnknownRegister},
		{"LR serves once", registers{lr: p.at["inLeaf"]}, nil, []uint64{leaf, p.at["inLeaf"]}, unwind.BadRule},
		{"interrupted leaf", registers{lr: p.at["restorer"]}, context, []uint64{leaf, p.at["restorer"], leaf, start}, unwind.Whole},
		{"generated code", registers{fp: stackStart, lr: start}, []uint64{0, start}, []uint64{jit, start}, unwind.Whole},
		{"generated leaf", registers{fp: stackStart, lr: signed}, []uint64{0, start}, []uint64{jit}, unwind.NoRule},
	})
}

func TestWalkThumb(t *testing.T) {
	p := assemble(t, "armv7-linux-gnueabihf", `
	.cfi_sections .debug_frame; .thumb
_start:	.cfi_startproc; .cfi_undefined lr; blx r0
inStart: .cfi_endproc
	.cfi_startproc; push {r7, lr}; .cfi_def_cfa r7, 8; .cfi_offset r7, -8; .cfi_offset lr, -4; blx r0
inFramed: .cfi_endproc
leaf:	.cfi_startproc; bx lr; .cfi_endproc
`)
	start, framed := p.at["inStart"], p.at["inFramed"]
	p.check(t, []walkCase{
		{"frame in r7", registers{7: stackStart, 14: framed | 1}, []uint64{0, start | 1}, []uint64{p.at["leaf"] | 1, framed, start}, unwind.Whole},
		{"no frame pointers", registers{11: stackStart}, []uint64{0, start | 1}, []uint64{jit}, unwind.NoRule},
	})
}

func TestDeepStackAndCaches(t *testing.T) {
	const depth = 8 << 20 / 16
	p := assemble(t, "x86_64-linux-gnu", amd64Source)
	whole := stackOf(arch.AMD64, append(slices.Repeat([]uint64{0, p.at["inPlain"]}, depth), 0, p.at["inStart"])...)
	mem := &unwind.Memory{Start: stackStart, Stack: whole.Stack[:1001], More: func(a addr.Runtime, buf []byte) bool {
		return copy(buf, whole.Stack[a-stackStart:]) == len(buf)
	}}
	w, regs := unwind.NewWalker(), regsAt(arch.AMD64, p.at["inPlain"], nil)
	frames, end := w.Walk(p.fakeSpace, arch.AMD64, regs, mem, make([]unwind.Frame, 1, depth+3))
	if len(frames) != depth+3 || end != unwind.Whole || p.finds != 3 {
		t.Fatalf("%d frames (%v) after %d lookups; want %d after 3", len(frames), end, p.finds, depth+3)
	}
	ra := addr.Runtime(p.at["inPlain"])
	if want := (unwind.Frame{Region: p.regions[0], Address: ra - 1, PC: ra, SP: stackStart + 16, Method: unwind.EHFrame}); frames[2] != want {
		t.Errorf("the first caller is %+v; want %+v", frames[2], want)
	}

	p.regions, p.version = nil, 2
	if frames, end = w.Walk(p.fakeSpace, arch.AMD64, regs, mem, nil); len(frames) != 0 || end != unwind.NoCode {
		t.Errorf("after unmapping: %d frames (%v)", len(frames), end)
	}
}

// FuzzWalk damages a binary and a stack at once.
func FuzzWalk(f *testing.F) {
	p := assemble(f, "x86_64-linux-gnu", amd64Source)
	for _, pc := range slices.Sorted(maps.Values(p.at)) {
		f.Add(p.file.Bytes(), stackOf(arch.AMD64, 0, p.at["inPlain"], stackStart+32, pc, 0, p.at["inStart"]).Stack, pc, uint64(stackStart))
	}
	w, version := unwind.NewWalker(), uint64(0)
	f.Fuzz(func(t *testing.T, image, stack []byte, pc, fp uint64) {
		file, err := object.Parse("fuzz", image)
		if err != nil {
			return
		}
		space := spaceOf(file)
		version++
		space.version = version
		regs := regsAt(file.Arch, pc, registers{file.Arch.FP(): fp, file.Arch.LR(): fp})
		frames, end := w.Walk(space, file.Arch, regs, &unwind.Memory{Start: stackStart, Stack: stack}, nil)
		for _, frame := range frames {
			if frame.PC < frame.Region.Start || frame.PC > frame.Region.End {
				t.Errorf("%+v is outside its region (%v)", frame, end)
			}
		}
		space.regions[0].Module.Tables()
		space.regions[0].Module.Describe(addr.File(pc))
	})
}
