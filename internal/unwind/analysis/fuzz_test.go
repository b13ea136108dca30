package analysis_test

import (
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/analysis"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Any bytes get an answer or a refusal, and no answer puts the return address below the stack pointer.
func FuzzAnalyzer(f *testing.F) {
	for _, seed := range []string{
		"\x55\x48\x89\xe5\x48\x83\xec\x10\xe8\x00\x01\x00\x00\xc9\xc3",
		"\x8d\x4c\x24\x04\x83\xe4\xf0\xff\x71\xfc\x55\x89\xe5\x51\xff\xd0\x8b\x4d\xfc\xc9\x8d\x61\xfc\xc3",
		"\x53\xe8\xfa\xff\xff\xff\x75\xf8\xff\xe0\xc5\xfd\x6f\x07\x62\xf1\xeb\xfe",
	} {
		f.Add([]byte(seed), uint16(4), false, false)
		f.Add([]byte(seed), uint16(12), true, true)
	}
	f.Add([]byte("\xfd\x7b\xbe\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc2\xa8\xc0\x03\x5f\xd6"), uint16(1<<15+11), true, false)
	f.Fuzz(func(t *testing.T, bytes []byte, offset uint16, inCall, narrow bool) {
		const start = 0x1000
		text := insn.Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return bytes[min(uint64(a-start), uint64(len(bytes))):] }}
		if narrow {
			text.Arch = arch.I386
		}
		if offset >= 1<<15 {
			text.Arch = arch.ARM64
		}
		z := analysis.New(analysis.Binary{Text: text, FunctionAt: func(a addr.File) (addr.File, uint64, bool) {
			return start, uint64(len(bytes)), offset&256 == 0 && len(text.BytesAt(a)) > 0
		}})
		at := rule.Place{Addr: start + addr.File(offset%256), InCall: inCall}
		var row rule.Row
		if z.Row(at, &row) == nil && row.BelowSP(text.Arch, row.Return) {
			t.Errorf("the row is %s", row.Text(text.Arch))
		}
		if distance, fixed := z.Distance(at, text.Arch.FP()); fixed && distance < 0 {
			t.Errorf("the frame pointer is %d bytes from the stack pointer", distance)
		}
	})
}
