package module

import (
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
)

// SearchRoot looks for the debug file in a container's root now, while that is
// still there. If it finds none, DebugSearch looks in the usual places later.
func (m *Module) SearchRoot(open locate.Opener) {
	m.noteTrouble(object.Guard(func() {
		if m.File.HasDebugInfo() && m.File.Symbols() != nil {
			return
		}
		if search := locate.DebugFileIn(open, m.File, m.ID); search.File != nil {
			m.atHandOnce.Do(func() { m.atHand = search })
		}
	}))
}
