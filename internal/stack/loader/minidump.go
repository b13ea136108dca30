package loader

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

var errNoID = errors.New("the minidump gives the module no ID that a file could be checked by")

// MinidumpOptions says where the files of a dump's modules may be, besides the Finder's places.
type MinidumpOptions struct {
	Folders []string // searched by name alone
	Finder  *locate.Finder
}

// Minidump is space.Binaries for a dump that lists its modules by ID and address, as a minidump does.
// It looks for a module's files when its code is first met.
type Minidump struct {
	dump     *dump.Process
	options  MinidumpOptions
	binaries []*space.Binary // by index in dump.Modules
	unlisted map[string]*space.Binary
}

// NewMinidump returns a set in which nothing has been looked for.
func NewMinidump(dump *dump.Process, options MinidumpOptions) *Minidump {
	return &Minidump{dump: dump, options: options, binaries: make([]*space.Binary, len(dump.Modules)), unlisted: map[string]*space.Binary{}}
}

// Binary returns the binary of the dump's ith module, or nil if that has not been needed.
func (l *Minidump) Binary(i int) *space.Binary { return l.binaries[i] }

// Region returns the region of one of the dump's mappings.
func (l *Minidump) Region(m *event.Map) unwind.Region {
	r := unwind.Region{Start: m.Start, End: m.End, Base: m.Start - addr.Runtime(m.Offset)}
	modules := l.dump.Modules
	i := sort.Search(len(modules), func(i int) bool { return modules[i].End > m.Start })
	switch {
	case i < len(modules) && modules[i].Base <= m.Start:
		if l.binaries[i] == nil {
			l.set(i, l.find(&modules[i], m))
		}
		r.Owner = l.binaries[i]
		r.StartsThreads = l.dump.System.Family != arch.Linux && module.StartsThreads(locate.BaseName(modules[i].Path))
		if mod := l.binaries[i].Module; mod != nil {
			r.Module = mod.Unwind()
		}
	case !IsAnonymous(m):
		if l.unlisted[m.Path] == nil {
			l.unlisted[m.Path] = &space.Binary{Path: space.OriginalPath(m), Err: fmt.Errorf("%s is not among the minidump's modules, so its build is not known", m.Path)}
		}
		r.Owner = l.unlisted[m.Path]
	}
	return r
}

// UseProgram makes a binary, debug file or Breakpad file serve the program, or else the library whose ID it has.
func (l *Minidump) UseProgram(path string) error {
	modules := l.dump.Modules
	program := slices.IndexFunc(modules, func(m dump.Module) bool { return m.IsProgram })
	if program < 0 {
		return fmt.Errorf("the minidump lists no program that %s could be checked against", path)
	}
	want := l.build(&modules[program])
	mod, err := module.Open(path, object.Want{Arch: want.Arch, ID: want.ID}, l.options.Finder)
	if err != nil {
		return err
	}
	refusal := fits(mod, want)
	if refusal != nil {
		program = slices.IndexFunc(modules, func(m dump.Module) bool { return fits(mod, l.build(&m)) == nil })
	}
	if program < 0 {
		mod.Close()
		return fmt.Errorf("%s was not used (%w)", path, refusal)
	}
	l.set(program, space.Binary{Module: mod})
	return nil
}

func (l *Minidump) set(i int, binary space.Binary) {
	m := &l.dump.Modules[i]
	// Windows runs x86 and x86-64 modules in processes of other kinds, whose registers their tables do not describe.
	if mod := binary.Module; mod != nil && mod.File.Arch != l.dump.Arch {
		binary = space.Binary{Err: fmt.Errorf("it is for %v, and the minidump holds the registers of %v", mod.File.Arch, l.dump.Arch)}
		mod.Close()
	}
	if binary.Err != nil {
		binary.Err = fmt.Errorf("%s: %w", m.Path, binary.Err)
	}
	binary.Path, binary.ID = m.Path, l.build(m).ID
	l.binaries[i] = &binary
}

func (l *Minidump) build(m *dump.Module) locate.Build {
	return locate.Build{Path: m.Path, DebugPath: m.DebugPath, ID: object.ID{Debug: m.DebugID, Code: m.CodeID}, Arch: l.dump.Arch}
}

// find prefers the binary, then its copy in the dump, and then a file that holds no code.
func (l *Minidump) find(m *dump.Module, mapping *event.Map) space.Binary {
	want, finder := l.build(m), l.options.Finder
	if want.ID == (object.ID{}) {
		return space.Binary{Err: errNoID}
	}
	folders := l.options.Folders
	const madeUpDigits = 32 // at most, in what a writer states in place of a build ID
	if l.dump.System.Family == arch.Linux && len(m.CodeID) <= madeUpDigits {
		folders = slices.Concat(folders, finder.FoldersWith(m.Path))
	}
	want.Near = locate.NamedIn(folders, m.Path)
	mod, err := module.Find(finder, want)
	if err == nil && mod.File.HasCode() {
		return space.Binary{Module: mod}
	}
	if image, _ := object.Parse(m.Path, l.dump.Image(mapping)); image != nil {
		if mod != nil {
			mod.Close()
		}
		image.Damage = nil // what is not loaded is not there
		return space.Binary{Module: module.New(image, finder), InDump: true}
	}
	return space.Binary{Module: mod, Err: advice.WithRemedy(err)}
}

// fits returns why a module is not the wanted build, as a clause.
func fits(m *module.Module, want locate.Build) error {
	if want.ID == (object.ID{}) {
		return errNoID
	}
	return m.Check(want)
}
