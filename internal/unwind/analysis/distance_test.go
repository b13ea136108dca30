package analysis_test

import (
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/analysis"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

func TestASizeFromALoopIsNoConstant(t *testing.T) {
	const (
		start, rbx = 0x1000, 3
		counts     = "\x53\x48\x89\xe3" + // push %rbx; mov %rsp, %rbx
			"\x31\xed\x48\x83\xc5\x10\xff\xcf\x75\xf8" // xor %ebp, %ebp; 1: add $16, %rbp; dec %edi; jne 1b
		rest = "\x90\x48\x89\xdc\x5b\xc3" // nop; mov %rbx, %rsp; pop %rbx; ret
	)
	for allocates, wantFixed := range map[string]bool{
		"\x48\x83\xec\x10": true,  // sub $16, %rsp
		"\x48\x29\xec":     false, // sub %rbp, %rsp
	} {
		code := []byte(counts + allocates + rest)
		z := analysis.New(analysis.Binary{
			Text:       insn.Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return code[min(uint64(a-start), uint64(len(code))):] }},
			FunctionAt: func(addr.File) (addr.File, uint64, bool) { return start, uint64(len(code)), true },
		})
		if distance, fixed := z.Distance(rule.Place{Addr: start + addr.File(len(counts+allocates))}, rbx); fixed != wantFixed || fixed && distance != 16 {
			t.Errorf("after % x: %d bytes, fixed: %v", allocates, distance, fixed)
		}
	}
}
