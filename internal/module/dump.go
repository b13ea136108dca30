package module

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/breakpad"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// ForDump readies a module that has not been used for Dump, or says why it has no symbol file.
func (m *Module) ForDump() error {
	switch {
	case m.File.IsStandIn():
		return errors.New("it is a symbol file already; name the binary")
	case m.File.Arch == arch.Unknown:
		return errors.New("it is not for x86-64, x86, arm64 or ARM, the processors that skink knows")
	case m.ID.Debug == "" && m.File.Kind != object.PE:
		return errors.New("it has neither a build ID nor code to derive an ID from; name the binary, or link it with --build-id")
	}
	// The binary's own facts are wanted, and not those of an earlier dump.
	m.symbolFiles.localOnce.Do(func() {})
	m.symbolFiles.anyOnce.Do(func() {})
	return nil
}

// Dump gathers the module's Breakpad symbol file. It looks up each address where the answer may
// change, so the file says what the binary does. Damage is kept for Trouble. Call it under object.Guard.
func (m *Module) Dump(progress func(done, total int)) *breakpad.Writer {
	w := breakpad.NewWriter(m.dumpHeader())
	functions := m.Unwind().Functions()
	var rules sync.WaitGroup
	rules.Go(func() { m.safely(func() error { return m.dumpRules(w, functions) }) })
	m.dumpFunctions(w, m.changes(functions), progress)
	rules.Wait()
	return w
}

func (m *Module) dumpHeader() breakpad.Module {
	header := breakpad.Module{OS: breakpad.Linux, Arch: m.File.Arch, DebugID: m.ID.Debug, CodeID: m.ID.Code, Name: m.DebugName()}
	switch m.File.Kind {
	case object.MachO:
		header.OS = breakpad.Mac
	case object.PDB:
		header.OS = breakpad.Windows
	case object.PE:
		header.OS, header.CodeName = breakpad.Windows, m.Name()
		header.DebugID = cmp.Or(header.DebugID, strings.Repeat("0", 33)) // as Mozilla's tool has it
	}
	return header
}

func (m *Module) dumpRules(w *breakpad.Writer, functions []unwind.Function) error {
	for _, f := range functions {
		if _, ok := f.End().Rel(m.File.Base); !ok || !m.File.IsCode(f.Start) {
			continue
		}
		size := uint32(min(f.Size, math.MaxUint32))
		f.Table.Rows(f.Start, func(at addr.File, row *rule.Row) {
			w.AddRow(addr.Rel(at-m.File.Base), size, row)
			size = 0
		})
	}
	table := m.Unwind().FrameData()
	if table == nil {
		return nil
	}
	for r := range table.Records() {
		w.AddFrameRecord(r)
	}
	_, damage := table.Coverage()
	return damage
}

// changes returns, in order, the addresses between which Resolve gives one answer.
func (m *Module) changes(functions []unwind.Function) []addr.Rel {
	var all []addr.Rel
	add := func(a addr.File) {
		if rel, ok := a.Rel(m.File.Base); ok {
			all = append(all, rel)
		}
	}
	for _, s := range m.File.Segments {
		add(s.Addr)
		add(s.Addr + addr.File(s.MemSize))
	}
	for _, f := range functions {
		add(f.Start)
		add(f.End())
	}
	m.safely(func() error { return m.Symbols().Changes(add) })
	slices.Sort(all)
	return slices.Compact(all)
}

// dumpFunctions describes chunks of code on all cores, and writes them in order.
func (m *Module) dumpFunctions(w *breakpad.Writer, changes []addr.Rel, progress func(done, total int)) {
	const chunkSize = 4096
	chunks := make(chan chan []breakpad.Stretch, runtime.GOMAXPROCS(0))
	go func() {
		defer close(chunks)
		for from := 0; from < len(changes); from += chunkSize {
			result := make(chan []breakpad.Stretch, 1)
			chunks <- result
			go func() { result <- m.describe(changes[from:min(from+chunkSize+1, len(changes))]) }()
		}
	}()
	done := 0
	for result := range chunks {
		progress(done, len(changes))
		for _, s := range <-result {
			w.Add(s)
		}
		done += chunkSize
	}
}

// describe returns what is known of the code between each address and the next.
func (m *Module) describe(changes []addr.Rel) (stretches []breakpad.Stretch) {
	m.safely(func() (damage error) {
		resolver, frames := m.Symbols(), m.Unwind().FrameData()
		stretches = make([]breakpad.Stretch, 0, len(changes))
		for i, start := range changes[:len(changes)-1] {
			a := start.File(m.File.Base)
			if !m.File.IsCode(a) {
				continue
			}
			loc, err := resolver.Lookup(a)
			damage = cmp.Or(damage, err)
			if own := loc.Real(); len(loc.Frames) == 1 && own.Function == "" && own.File == "" {
				continue
			}
			s := breakpad.Stretch{Start: start, Size: uint32(changes[i+1] - start), Unsized: loc.Size == 0, Frames: make([]breakpad.Frame, len(loc.Frames))}
			for j, f := range loc.Frames {
				s.Frames[j] = breakpad.Frame(f)
			}
			s.First, s.Multiple = loc.Start == a && loc.Size > 0, loc.Start == a && resolver.HasAliases(a)
			if frames != nil && loc.Start == a {
				s.Params = frames.Params(a)
			}
			stretches = append(stretches, s)
		}
		return damage
	})
	return stretches
}
