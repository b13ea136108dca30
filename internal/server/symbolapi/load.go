package symbolapi

import (
	"io/fs"
	"os"
	"time"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/symbols"
)

// loaded is an open module with the state of its files at the time, or why there is none.
type loaded struct {
	module       *module.Module
	err          error
	at           time.Time
	lacksSymbols bool  // so a later search may do better
	bytes        int64 // about what it takes once all of it has been read
	files        map[string]fs.FileInfo
}

// load opens a module and finds its debug file, which may take a download.
func load(open func() (*module.Module, error)) loaded {
	l := loaded{files: map[string]fs.FileInfo{}}
	l.err = object.Safely(func() (err error) {
		if l.module, err = open(); err != nil {
			return err
		}
		file := l.module.File
		if l.note(file); !file.IsStandIn() && file.ID() != l.module.ID {
			return errChanged
		}
		l.note(l.module.DebugSearch().File)
		if sym := l.module.SymbolFile(); sym.File != nil {
			l.watch(sym.Attempts[len(sym.Attempts)-1].Path)
		}
		l.lacksSymbols = l.module.SymbolLevel() < symbols.DebugInfo || l.module.Trouble() != nil
		return nil
	})
	if l.err == nil {
		return l
	}
	if l.module != nil {
		l.module.Close()
	}
	return loaded{err: l.err, lacksSymbols: true}
}

func (l *loaded) note(file *object.File) {
	if file == nil {
		return
	}
	l.watch(file.Path)
	for _, s := range file.Sections {
		if s.Compression != object.Uncompressed {
			l.bytes += int64(min(s.Size, object.MaxInflatedSize))
		}
	}
}

func (l *loaded) watch(path string) {
	if info, err := os.Stat(path); err == nil && l.files[path] == nil {
		l.files[path] = info
		l.bytes += info.Size()
	}
}

// changed reports whether a file is no longer the one that was opened. A mapping shows
// what is copied over its file, and would give another build's names under the old ID.
func (l *loaded) changed() bool {
	for path, then := range l.files {
		now, err := os.Stat(path)
		if err != nil || !os.SameFile(then, now) || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()) {
			return true
		}
	}
	return false
}
