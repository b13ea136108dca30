// Package module ties a binary to its debug file, unwind tables and symbols,
// and loads each of them when it is first needed.
//
// It parses nothing itself. A Module is safe for concurrent use.
package module

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/internal/unwind"
)

// Module is one build of an executable or library.
type Module struct {
	File *object.File // its Path may name a file that is gone, or a pseudo-file such as [vdso]
	ID   object.ID

	name, debugName string // what Find was asked for, since a download's path tells nothing
	finder          *locate.Finder
	atHandOnce      sync.Once
	atHand          locate.Search
	searchOnce      sync.Once
	search          locate.Search
	symbolFiles     symbolFiles
	unwind          func() *unwind.Module
	symbols         atomic.Pointer[func() *symbols.Resolver]
	debianPackage   func() string

	closing sync.RWMutex // is held for reading during a Prefetch
	closed  bool

	fetchOnce sync.Once
	fetching  sync.WaitGroup
	fetched   atomic.Bool

	companions atomic.Pointer[companions]
	miniOnce   sync.Once
	mini       *object.File

	mu        sync.Mutex
	locations map[addr.Rel]symbols.Location
	checksums map[string]checksum.Sum // the compiler's, by source file
	trouble   error
}

// New takes over an open file, and reads only its ID. A nil finder looks in the system's places.
func New(file *object.File, finder *locate.Finder) *Module {
	m := &Module{File: file, finder: finder, locations: map[addr.Rel]symbols.Location{}, checksums: map[string]checksum.Sum{}}
	m.trouble = object.Guard(func() { m.ID = file.ID() })
	m.unwind = sync.OnceValue(m.newUnwindModule)
	m.symbols.Store(new(sync.OnceValue(m.newResolver)))
	m.debianPackage = sync.OnceValue(func() string { return m.finder.DebianPackage(file.Path) })
	return m
}

// Finder returns what looks for the module's other files. It may be nil.
func (m *Module) Finder() *locate.Finder { return m.finder }

// DebianPackage names the package that installed the binary, or returns "".
func (m *Module) DebianPackage() string { return m.debianPackage() }

// Unwind returns the module's unwind tables. Use them under object.Guard.
func (m *Module) Unwind() *unwind.Module { return m.unwind() }

// DebugSearch returns the separate debug file and where it was looked for.
// A binary that has its own debug information and symbols needs none.
func (m *Module) DebugSearch() locate.Search {
	m.searchOnce.Do(func() {
		if m.search = m.searchAtHand(); m.search.File == nil && m.finder.HasServers() {
			m.search = m.searchWith(m.finder)
		}
	})
	return m.search
}

// searchAtHand is the part of DebugSearch that never waits for the network.
func (m *Module) searchAtHand() locate.Search {
	m.atHandOnce.Do(func() { m.atHand = m.searchWith(m.finder.AtHand()) })
	return m.atHand
}

func (m *Module) searchWith(finder *locate.Finder) (search locate.Search) {
	m.noteTrouble(object.Guard(func() {
		if !m.File.IsStandIn() && m.File.Kind != object.PDB && (!m.File.HasDebugInfo() || m.File.Symbols() == nil) {
			search = finder.DebugFile(m.File, m.ID)
		}
	}))
	return search
}

// Close releases the module's files. No call but Fetch and Prefetch may be running, or follow.
func (m *Module) Close() {
	m.closing.Lock()
	defer m.closing.Unlock()
	m.closed = true
	m.fetchOnce.Do(func() { m.fetched.Store(true) })
	m.fetching.Wait()
	if debug := cmp.Or(m.atHand.File, m.search.File); debug != nil {
		debug.Close()
	}
	m.companions.Load().close()
	m.symbolFiles.local.close()
	m.symbolFiles.any.close()
	m.File.Close()
}
