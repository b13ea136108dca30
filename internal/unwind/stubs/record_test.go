package stubs

import (
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

func FuzzFrameRecords(f *testing.F) {
	f.Add([]byte("\x55\x48\x89\xe5\x66\x0f\x84\x00\x01\x00\x00\x48\xb8\xf6\x04\x24\xff\x25\xc9\xc3"))
	f.Add([]byte("\x47\x0f\xb6\x14\x0c\x4b\x8b\x0c\xd7\xff\xd1\x49\x8b\x0c\xdf\xff\xe1"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		data = append(data[:min(len(data), 256):min(len(data), 256)], make([]byte, 30)...)
		text := insn.Text{Arch: arch.AMD64, BytesAt: func(a addr.File) []byte { return data[min(a, addr.File(len(data))):] }}
		for a := range addr.File(len(data)) {
			var row rule.Row
			_ = FrameRecords{text}.Row(rule.Place{Addr: a, InCall: a%2 == 0}, &row)
			_ = (&BytecodeHandlers{Text: text}).Row(rule.Place{Addr: a}, &row)
			ShapeAt(text, a, true)
		}
	})
}
