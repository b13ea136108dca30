package framedata

import "github.com/skink-profiler/skink/internal/binary/insn"

const (
	// unbounded is more than any frame, and leaves room to add.
	unbounded = 1 << 28
	// maxRounds bounds the passes over a function. Each carries what is known through it in both directions.
	maxRounds = 16
)

// span bounds a number of bytes.
type span struct{ least, most int32 }

var anyChange = span{-unbounded, unbounded}

// narrow reports whether s has changed. A contradiction comes from a path that is never taken, and changes nothing.
func (s *span) narrow(least, most int32) bool {
	next := span{max(s.least, least), min(s.most, most)}
	if next.least > next.most || next == *s {
		return false
	}
	*s = next
	return true
}

// link says by how much one depth exceeds another.
type link struct {
	from, to *span
	change   span
}

// solve narrows all depths: by the exact links first, which are the more certain.
func solve(links []link) {
	for _, exactOnly := range []bool{true, false} {
		for round, changed := 0, true; changed && round < maxRounds; round++ {
			changed = false
			for _, l := range links {
				if !exactOnly || l.change.least == l.change.most {
					changed = l.to.narrow(l.from.least+l.change.least, l.from.most+l.change.most) || changed
				}
			}
			for i := range links {
				if l := links[len(links)-1-i]; l.change.least == l.change.most {
					changed = l.from.narrow(l.to.least-l.change.most, l.to.most-l.change.least) || changed
				}
			}
		}
	}
}

// stackChange returns how much deeper an instruction makes the stack.
func stackChange(in *insn.Semantics) span {
	n, constant := in.Adds(esp)
	if !constant || max(n, -n) > unbounded {
		return anyChange
	}
	return span{int32(-n), int32(-n)}
}
