package framedata_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/steptest"
	"github.com/skink-profiler/skink/test/testenv"
)

const launcherAt = 0x10000

// launcher calls a program's entry point, and exits.
func launcher(entry addr.File) []byte {
	load := binary.LittleEndian.AppendUint32([]byte{0xb8}, uint32(entry))
	return append(load, 0xff, 0xd0, 0x31, 0xdb, 0xb8, 1, 0, 0, 0, 0xcd, 0x80)
}

// forLinux wraps a PE file's sections and the launcher in an ELF file.
func forLinux(t *testing.T, pe *object.File) string {
	const page = 0x1000
	image := make([]byte, 2*page)
	copy(image[page:], launcher(pe.Entry))
	for _, s := range pe.Segments {
		at := 2*page + int(s.Addr-pe.Base)
		image = append(image, make([]byte, max(0, at+int(s.MemSize)-len(image)))...)
		copy(image[at:], pe.BytesAt(s.Addr))
	}
	load := func(offset, at, size uint32) elf.Prog32 {
		return elf.Prog32{Type: uint32(elf.PT_LOAD), Off: offset, Vaddr: at, Filesz: size, Memsz: size, Flags: 7, Align: page}
	}
	header := elf.Header32{Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_386), Version: 1, Entry: launcherAt, Phoff: 52, Ehsize: 52, Phentsize: 32, Phnum: 2}
	copy(header.Ident[:], "\x7fELF\x01\x01\x01")
	n, _ := binary.Encode(image, binary.LittleEndian, header)
	_, _ = binary.Encode(image[n:], binary.LittleEndian, []elf.Prog32{load(page, launcherAt, page), load(2*page, uint32(pe.Base), uint32(len(image)-2*page))})
	path := filepath.Join(testenv.TempDir(t), "program")
	if err := os.WriteFile(path, image, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// moment is a thread before an instruction, and its true frames.
type moment struct {
	regs  arch.Regs
	stack unwind.Memory
	truth []addr.Runtime
}

func singleStep(t *testing.T, pe *object.File) (moments []moment) {
	tracee, err := steptest.Start(forLinux(t, pe))
	if err != nil {
		testenv.Missing(t, "cannot run x86 code: %v", err)
	}
	defer tracee.Close()
	var callers []addr.Runtime
	var top uint64
	for {
		stop, err := tracee.Next()
		if errors.Is(err, io.EOF) {
			return moments
		} else if err != nil {
			t.Fatal(err)
		}
		pc := stop.Regs.PC
		sp, _ := stop.Regs.Get(arch.I386.SP())
		top = max(top, sp)
		var code [16]byte
		in, _ := x86asm.Decode(code[:tracee.Read(pc, code[:])], 32)
		m := moment{stop.Regs, unwind.Memory{Start: addr.Runtime(sp), Stack: make([]byte, top-sp+16)}, append([]addr.Runtime{pc}, callers...)}
		tracee.Read(m.stack.Start, m.stack.Stack)
		// The stack probe is written by hand, and has no record.
		if len(callers) > 0 && !isProbe(pe, pc) {
			moments = append(moments, m)
		}
		switch in.Op {
		case x86asm.CALL:
			callers = slices.Insert(callers, 0, pc+addr.Runtime(in.Len))
		case x86asm.RET:
			callers = callers[1:]
		}
	}
}

func isProbe(pe *object.File, pc addr.Runtime) bool {
	probe, text := []byte("\xf7\xd8\x8d\x44\x04\x04\x94\xff\x30\xc3"), pe.Section(".text").Addr
	at := bytes.Index(pe.BytesAt(text), probe)
	return at >= 0 && uint64(pc)-uint64(text)-uint64(at) < uint64(len(probe))
}

func spaceOf(pe *object.File, m *module.Module) space {
	code, text := launcher(pe.Entry), pe.Section(".text")
	start := unwind.NewModule(unwind.Binary{Arch: arch.I386, Base: launcherAt, Entry: launcherAt, BytesAt: func(a addr.File) []byte {
		return code[min(a-launcherAt, addr.File(len(code))):]
	}})
	return space{
		{Start: launcherAt, End: launcherAt + addr.Runtime(len(code)), Base: launcherAt, Module: start},
		{Start: addr.Runtime(text.Addr), End: addr.Runtime(text.Addr) + addr.Runtime(text.Size), Base: addr.Runtime(pe.Base), Module: m.Unwind()},
	}
}

// TestEveryInstruction runs Windows code on Linux, and walks its stack before each instruction.
func TestEveryInstruction(t *testing.T) {
	testenv.Slow(t)
	for _, flags := range [][]string{{"-O2"}, {"-Oz", "-fomit-frame-pointer"}, {"-O2", "-fno-omit-frame-pointer"}, {"-O0", "-fomit-frame-pointer"}} {
		exe, pdb := build(t, flags...)
		binary := open(t, exe)
		moments := singleStep(t, binary.File)
		if len(moments) < 1000 {
			t.Fatalf("%v: only %d steps", flags, len(moments))
		}
		for _, tc := range []struct {
			name        string
			module      *module.Module
			whole, sure float64
		}{
			{"binary and PDB", binary, 1, 1},
			{"PDB alone", open(t, pdb), 0.8, 0.35},
			{"symbol file alone", dumped(t, exe), 0.8, 0.35},
		} {
			walker, space, whole, sure, misled, wrong := unwind.NewWalker(), spaceOf(binary.File, tc.module), 0, 0, 0, 0
			for _, m := range moments {
				frames, end := walker.Walk(space, arch.I386, &m.regs, &m.stack, nil)
				var got []addr.Runtime
				for _, f := range frames {
					got = append(got, f.PC)
				}
				agree := 0
				for agree < min(len(got), len(m.truth)) && got[agree] == m.truth[agree] {
					agree++
				}
				guess := slices.IndexFunc(frames, func(f unwind.Frame) bool { return f.Method == unwind.StackSearch })
				switch {
				case slices.Equal(got, m.truth):
					if whole++; guess < 0 {
						sure++
					}
				case tc.whole < 1 && end != unwind.Whole && agree == len(got):
				case tc.whole < 1 && guess >= 0 && guess <= agree:
					misled++
				default:
					if wrong++; wrong <= 5 {
						t.Errorf("%v, %s: got %v (%v), want %v", flags, tc.name, got, end, m.truth)
					}
				}
			}
			t.Logf("%v, %s: %d of %d stacks are whole, %d of them certain; %d are wrong where marked", flags, tc.name, whole, len(moments), sure, misled)
			if all := float64(len(moments)); float64(whole) < tc.whole*all || float64(sure) < tc.sure*all || float64(misled) > 0.08*all {
				t.Errorf("%v, %s: too few stacks are whole, certain or right", flags, tc.name)
			}
		}
	}
}
