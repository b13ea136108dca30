package stack

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/unwind"
)

// straySpace adds to a space the one address at which a thread has left it.
type straySpace struct {
	space   unwind.Space
	stray   *unwind.Region // may be nil
	missed  addr.Runtime   // the last address that was not found
	changes uint64
}

// Find implements unwind.Space.
func (s *straySpace) Find(a addr.Runtime) *unwind.Region {
	if s.stray != nil && s.stray.Start == a {
		return s.stray
	}
	r := s.space.Find(a)
	if r == nil {
		s.missed = a
	}
	return r
}

// Version implements unwind.Space.
func (s *straySpace) Version() uint64 { return s.space.Version() + s.changes<<32 }

// CodeAt implements unwind.CodeReader.
func (s *straySpace) CodeAt(a addr.Runtime) []byte {
	if reader, ok := s.space.(unwind.CodeReader); ok {
		return reader.CodeAt(a)
	}
	return nil
}

func (w *Walker) unwindWith(stray *unwind.Region, s *event.Snapshot) {
	if w.stack.Stray = stray; w.stray.stray != stray {
		w.stray.stray = stray
		w.stray.changes++
	}
	w.unwind(&w.stray, s)
}

// unwindStrayed goes on from an address with no code, if a thread or its signal handler was called there.
func (w *Walker) unwindStrayed(code unwind.Space, s *event.Snapshot) {
	stack := &w.stack
	w.stray.space = code
	w.unwindWith(nil, s)
	found := len(stack.Walked)
	if stack.End == unwind.NoCode || stack.End == unwind.BadReturnAddress && IsTrampoline(&stack.Walked[found-1]) {
		w.unwindWith(unwind.StrayRegion(s.Arch, w.stray.missed), s)
		// A return through a smashed stack looks the same, but then the callers lead nowhere.
		if stack.End != unwind.Whole && stack.End != unwind.LeftStack && FirstUnreadable(stack.Walked) < 0 {
			stack.Walked, stack.End = stack.Walked[:min(found+1, len(stack.Walked))], unwind.NoCode
		}
	}
}

// WalkFromLeaf repeats the last walk, now that its first function is known to have left the stack untouched. It needs Strays.
func (w *Walker) WalkFromLeaf(s *event.Snapshot) *Stack {
	first := w.stack.Walked[0]
	leaf := unwind.StrayRegion(s.Arch, first.PC)
	leaf.Base, leaf.Owner = first.Region.Base, first.Region.Owner
	w.unwindWith(leaf, s)
	return w.expand(&s.Memory)
}

// IsTrampoline reports whether a signal handler returns to f. No other caller is looked up exactly.
func IsTrampoline(f *unwind.Frame) bool {
	return f.Address == f.PC && f.Method != unwind.Registers && f.Method != unwind.SignalContext
}
