package labels

import (
	"bytes"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/gopcln"
	"github.com/skink-profiler/skink/internal/unwind"
)

// What package label writes, in version 1: a magic number, the name, the category, and another.
const (
	goPackage    = "github.com/skink-profiler/skink/label."
	goFirstMagic = "\x10\x1a\x5e\x9b"
	goLastMagic  = "\xde\xc0\xa7\xd1"
	goRecordSize = len(goFirstMagic) + 2*MaxText + len(goLastMagic)
)

// goCode is where a binary has the functions of package label. DoIn holds a record while it calls run.
type goCode struct {
	run span
	own []span // all that serve a label
}

type span struct {
	start addr.Rel
	size  uint64
}

func (s span) holds(a addr.Rel) bool { return uint64(a-s.start) < s.size }

func findGoCode(table *gopcln.Table, base addr.File) (code goCode) {
	if table == nil {
		return code
	}
	for i := range table.Len() {
		f, ok := table.Func(i)
		if !ok {
			continue
		}
		name, ours := strings.CutPrefix(f.Name(), goPackage)
		plumbing := name == "Do" || name == "DoIn" || name == "run" || strings.HasPrefix(name, "run.")
		if start, ok := f.Entry.Rel(base); ok && ours && plumbing {
			if code.own = append(code.own, span{start, f.Size()}); name == "run" {
				code.run = span{start, f.Size()}
			}
		}
	}
	return code
}

// Hides reports whether the function at a is there only to hold a label, which then stands in its place.
func (b *Binary) Hides(a addr.Rel) bool {
	return slices.ContainsFunc(b.golang.own, func(s span) bool { return s.holds(a) })
}

// goLabel returns the label that frames[0] runs a function under.
func (b *Binary) goLabel(frames []unwind.Frame, mem *unwind.Memory) (Label, bool) {
	if at, ok := frames[0].Address.Rel(frames[0].Region.Base); !ok || !b.golang.run.holds(at) || len(frames) < 3 {
		return Label{}, false
	}
	// The live record has overwritten an end of any older one in so small a frame.
	for frame := b.frameBytes(frames[1].SP, frames[1:], mem); len(frame) >= goRecordSize; frame = frame[4:] {
		if bytes.HasPrefix(frame, []byte(goFirstMagic)) && bytes.HasSuffix(frame[:goRecordSize], []byte(goLastMagic)) {
			text := frame[len(goFirstMagic):]
			return Label{Name: Name(text), Category: clean(text[MaxText:]), Copied: true}, true
		}
	}
	return Label{}, false
}
