package module

import (
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/breakpad"
)

// Fetch starts to download what the module lacks, and reports whether a lookup would no longer wait for that.
func (m *Module) Fetch() (ready bool) {
	if !m.finder.HasServers() {
		return true
	}
	m.fetchOnce.Do(func() {
		m.fetching.Go(func() {
			m.SymbolLevel()
			m.fetched.Store(true)
		})
	})
	return m.fetched.Load()
}

// unwindingDebugFile is debugFile for the unwinder, which must keep up with a program that is being sampled.
func (m *Module) unwindingDebugFile() *object.File {
	if !m.isLive() {
		return m.debugFile()
	}
	return m.orMini(m.searchAtHand().File)
}

// unwindingSymbolFile is the like for a Breakpad file. It returns nil if there is none.
func (m *Module) unwindingSymbolFile() *breakpad.File {
	if local := m.localSymbolFile().File; local != nil || m.isLive() {
		return local
	}
	return m.SymbolFile().File
}

func (m *Module) isLive() bool { return m.finder != nil && m.finder.Live }
