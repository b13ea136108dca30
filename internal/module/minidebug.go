package module

import "github.com/skink-profiler/skink/internal/binary/object"

// debugFile returns the separate debug file or, failing that, the one that a stripped binary carries within it.
func (m *Module) debugFile() *object.File { return m.orMini(m.DebugSearch().File) }

func (m *Module) orMini(separate *object.File) *object.File {
	if separate != nil {
		return separate
	}
	m.miniOnce.Do(func() {
		m.Safely(func() (err error) {
			if m.File.Symbols() == nil {
				m.mini, err = m.File.MiniDebugInfo()
			}
			return err
		})
	})
	return m.mini
}
