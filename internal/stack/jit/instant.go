package jit

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"
	"time"

	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/space"
)

// snapshotLife is how long a JVM's map is believed when no later one bears it out. To use an address
// again, a JVM must give its method up, collect that, and compile another.
const snapshotLife = 2 * time.Second

// AtInstant reads the names of a process that is seen only once: now, or in a dump that was written at a time.
// code is its executable memory, sorted and disjoint. It returns nil if nothing in that is a sign.
func AtInstant(open func() *loader.Process, code []event.Map, at time.Time, note func(string)) *Process {
	signs := slices.DeleteFunc(slices.Clone(code), func(m event.Map) bool {
		replaced := IsDump(&m) && m.Path != space.OriginalPath(&m) // its path leads to another file, if to any
		return replaced || !IsSign(&m, loader.IsAnonymous(&m))
	})
	if len(signs) == 0 {
		return nil
	}
	p := Follow(open(), nil, note)
	p.instant = at
	for _, dumps := range []bool{false, true} { // a jitdump starts the reading, and the kind of perf map must be known by then
		for i := range signs {
			if IsDump(&signs[i]) == dumps {
				p.Map(&signs[i])
			}
		}
	}
	// A dump does not say when its process began. But each process has its code at other addresses, or else see checkAuthor.
	if p.Poll(); p.source.Now == nil && !p.fits(code) {
		*p.table = Table{}
		note("The perf map or jitdump was not used: it names addresses where the process had no memory, so it may be another's with the same PID.")
	}
	return p
}

// checkAge refuses a file that may tell of another time than the process's instant, if it has one.
func (p *Process) checkAge(f *file, info fs.FileInfo) error {
	switch age := p.instant.Sub(info.ModTime()); {
	case p.instant.IsZero():
	case age < 0 && p.source.Now == nil:
		return errors.New("it was written to after the dump; a copy must keep its time, as with cp -p")
	case age > snapshotLife && f.rewritten:
		return errors.New("the JVM may have replaced code since it wrote it; run `jcmd PID Compiler.perfmap` at most 2 seconds before")
	}
	return nil
}

// checkAuthor refuses a perf map that an earlier run with the same addresses may have left. The process that
// wrote the last line usually has it in a buffer still. A jitdump is known by its mapping, and a JVM's map by its age.
func (p *Process) checkAuthor(f *file, content io.ReaderAt, size int64) error {
	if p.source.Holds == nil || f != p.files[0] || f.rewritten {
		return nil
	}
	end := make([]byte, min(size, maxLine))
	n, _ := content.ReadAt(end, size-int64(len(end)))
	end = bytes.TrimSpace(end[:n])
	if p.source.Holds(end[bytes.LastIndexByte(end, '\n')+1:]) {
		return nil
	}
	return errors.New("the process's addresses were not randomised, and nothing shows that the map is not from an earlier run with the same PID")
}

// fits reports whether all that has been named starts in mapped code or in other memory, where V8 keeps the bytecode that it lists.
func (p *Process) fits(mapped []event.Map) bool {
	t, probe := p.table, make([]byte, 1)
	isOutside := func(c *Code) bool {
		i := sort.Search(len(mapped), func(i int) bool { return mapped[i].End > c.Start })
		return (i == len(mapped) || c.Start < mapped[i].Start) && p.source.Read(c.Start, probe) == 0
	}
	for _, l := range []*log{&t.dumped, &t.mapped} {
		for _, list := range l.cells {
			if slices.ContainsFunc(list, isOutside) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(t.snapshots, func(s snapshot) bool { return slices.ContainsFunc(s.codes, isOutside) })
}
