package space

import (
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/source/event"
)

func TestPlacesASymbolFileOnlyWhenCertain(t *testing.T) {
	for _, tc := range []struct {
		name                     string
		offset, size, start, end uint64
		shift                    addr.Runtime
		ok                       bool
	}{
		{"GNU ld", 0x1000, 0x3000, 0x1020, 0x3800, 0, true},
		{"one segment", 0, 0x9000, 0x2400, 0x3800, 0, true},
		{"lld", 0x2000, 0x2000, 0x3400, 0x4800, 0x1000, true},
		{"lld, small", 0, 0x1000, 0x1600, 0x1800, 0x1000, true},
		{"lld with an unlisted PLT, or one segment", 0, 0x2000, 0x1600, 0x1ff0, 0, false},
		{"two places fit", 0x2000, 0x4000, 0x3400, 0x4800, 0, false},
		{"a part of the code", 0x1000, 0x1000, 0x1020, 0x3800, 0, false},
	} {
		m := &event.Map{Start: 0x10000, End: 0x10000 + addr.Runtime(tc.size), Offset: addr.Offset(tc.offset)}
		if shift, ok := shiftOf(m, tc.start, tc.end); ok != tc.ok || ok && shift != tc.shift {
			t.Errorf("%s: %v, %v", tc.name, shift, ok)
		}
	}
}
