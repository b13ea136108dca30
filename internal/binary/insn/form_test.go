package insn

import (
	"debug/elf"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/test/testenv"
)

// compareOutline judges by x86asm, and returns what that makes of the instruction.
func compareOutline(t *testing.T, text Text, a addr.File) Instruction {
	t.Helper()
	want, x := text.DecodeX86(a)
	got, f := text.Outline(a)
	if want.Flow == Undecoded {
		return want
	}
	direct := want.Flow == Call || want.Flow == Jump || want.Flow == Branch
	if got.Size != want.Size || got.Flow != want.Flow || direct && got.Target != want.Target {
		t.Fatalf("% x is %+v, want %+v", text.BytesAt(a)[:want.Size], got, want)
	}
	moves := x.Op == x86asm.MOV || x.Op == x86asm.LEA || x.Op == x86asm.ADD || x.Op == x86asm.SUB || x.Op == x86asm.AND
	for reg, encoded := range map[x86asm.Reg]byte{x86asm.RSP: EncodedSP, x86asm.RBP: EncodedFP} {
		if _, segment := x.Args[1].(x86asm.Reg); f.Size > 0 && moves && x.Args[0] == reg && !f.Sets(encoded) && (!segment || f.Opcode != 0x8c) {
			t.Fatalf("% x is %v, and is not seen to set %v", text.BytesAt(a)[:want.Size], x, reg)
		}
	}
	return want
}

func TestOutlineAgreesWithX86asm(t *testing.T) {
	file, err := elf.Open(testenv.Tool(t, "ld.lld"))
	if err != nil || file.Machine != elf.EM_X86_64 {
		testenv.Missing(t, "an x86-64 program: %v", err)
	}
	defer func() { _ = file.Close() }()
	data, _ := file.Section(".text").Data()
	text := Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return data[min(a, addr.File(len(data))):] }}
	all, quick := 0, 0
	for a := addr.File(0); a < min(addr.File(len(data)), 2<<20); a += max(compareOutline(t, text, a).Size, 1) {
		all++
		if _, ok := formOf(data[a:]); ok {
			quick++
		}
	}
	if quick < all*98/100 || all == 0 {
		t.Errorf("%d of %d instructions have a form", quick, all)
	}
}

func FuzzOutline(f *testing.F) {
	f.Add([]byte("\x55\x48\x89\xe5\x66\x0f\x84\x00\x01\x00\x00\x48\xb8\xf6\x04\x24\xff\x25\xc9\xc3"))
	f.Add([]byte("\x47\x0f\xb6\x14\x0c\x4b\x8b\x0c\xd7\xff\xd1\x49\x8b\x0c\xdf\xff\xe1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		data = append(data[:min(len(data), 256):min(len(data), 256)], make([]byte, 2*maxX86Size)...)
		text := Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return data[min(a, addr.File(len(data))):] }}
		for a := range addr.File(len(data)) {
			compareOutline(t, text, a)
		}
	})
}
