// Package dumpsyms gathers what a module knows into a Breakpad symbol file.
package dumpsyms

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"

	"fmt"
	"path/filepath"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/symbols/breakpad"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Check returns why a module can have no symbol file, or nil.
func Check(m *module.Module) error {
	switch {
	case m.File.IsStandIn():
		return errors.New("it is a symbol file already; name the binary")
	case m.File.Arch == arch.Unknown:
		return errors.New("it is not for x86-64, x86, arm64 or ARM, the processors that skink knows")
	case m.ID.Debug == "" && m.File.Kind != object.PE:
		return errors.New("it has neither a build ID nor code to derive an ID from; name the binary, or link it with --build-id")
	}
	return nil
}

// Dump gathers a module's symbol file. It looks up each address where the answer may
// change, so the file says what the binary does. Damage is kept for Trouble. Call it under object.Guard.
// The module's Finder should have NoBreakpad set, or an earlier dump may be copied.
func Dump(m *module.Module, progress func(done, total int)) *breakpad.Writer {
	w := breakpad.NewWriter(dumpHeader(m))
	functions := m.Unwind().Functions()
	var rules sync.WaitGroup
	rules.Go(func() { m.Safely(func() error { return dumpRules(m, w, functions) }) })
	dumpFunctions(m, w, changesIn(m, functions), progress)
	rules.Wait()
	return w
}

func dumpHeader(m *module.Module) breakpad.Module {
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

func dumpRules(m *module.Module, w *breakpad.Writer, functions []unwind.Function) error {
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

// changesIn returns, in order, the addresses between which Resolve gives one answer.
func changesIn(m *module.Module, functions []unwind.Function) []addr.Rel {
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
	m.Safely(func() error { return m.Symbols().Changes(add) })
	slices.Sort(all)
	return slices.Compact(all)
}

// dumpFunctions describes chunks of code on all cores, and writes them in order.
func dumpFunctions(m *module.Module, w *breakpad.Writer, changes []addr.Rel, progress func(done, total int)) {
	const chunkSize = 4096
	chunks := make(chan chan []breakpad.Stretch, runtime.GOMAXPROCS(0))
	go func() {
		defer close(chunks)
		for from := 0; from < len(changes); from += chunkSize {
			result := make(chan []breakpad.Stretch, 1)
			chunks <- result
			go func() { result <- describe(m, changes[from:min(from+chunkSize+1, len(changes))]) }()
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
func describe(m *module.Module, changes []addr.Rel) (stretches []breakpad.Stretch) {
	m.Safely(func() (damage error) {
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

// PlaceInStore returns the path of a module's symbol file in a store.
func PlaceInStore(m *module.Module, store string) (string, error) {
	name := m.DebugName() // a PDB's comes from inside the binary
	switch {
	case m.ID.Debug == "":
		return "", errors.New("it has no debug ID to be stored under; link it with --build-id or /DEBUG, or use -o")
	case !filepath.IsLocal(name) || name == ".":
		return "", fmt.Errorf("its PDB's name, %q, cannot name a folder; use -o", name)
	}
	stem := name
	if extension := filepath.Ext(name); strings.EqualFold(extension, ".pdb") {
		stem = strings.TrimSuffix(name, extension)
	}
	return filepath.Join(store, name, m.ID.Debug, stem+".sym"), nil
}
