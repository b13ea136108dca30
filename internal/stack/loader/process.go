package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
)

// Process reaches what a process has beside its binaries: the files in which it names its generated code, and that code.
type Process struct {
	PID  int       // as the process itself knows it
	Born time.Time // zero if not known
	// Now is the clock of live sources, and Read reads the process's memory. Both are nil for a past recording.
	Now  func() time.Duration
	Read func(a addr.Runtime, buf []byte) int
	// Files lists its mappings of files, by address. It is nil for a past recording.
	Files func() []event.Map
	// Holds searches its memory. It is set only for a dump whose addresses an earlier run would have had too.
	Holds func(text []byte) bool
	// ClockAhead is how far the times in its files are ahead of Now.
	ClockAhead time.Duration

	uid int
	// folder calls use with a name for one of the process's folders.
	folder func(path string, use func(name string)) error
	// keep is mounts.Keep. If it is nil, any file can stay open.
	keep func(*os.File) *os.File
}

// ProcessOpener is a loader that can reach a Process.
type ProcessOpener interface {
	OpenProcess(pid, tid int) *Process
}

// OpenProcess implements ProcessOpener.
func (l *Disk) OpenProcess(pid, _ int) *Process {
	return &Process{PID: pid, uid: os.Geteuid(), folder: func(path string, use func(string)) error {
		use(filepath.Join(l.options.Sysroot, path))
		return nil
	}}
}

func (p *Process) openPath(path string) (file *os.File, err error) {
	if missing := p.folder(filepath.Dir(path), func(folder string) { file, err = p.open(filepath.Join(folder, filepath.Base(path))) }); missing != nil {
		return nil, missing
	}
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	}
	return file, err
}

func (p *Process) open(name string) (*os.File, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return nil, err
	}
	switch owner := ownerOf(info); {
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, errors.New("it is a symbolic link")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case owner != p.uid && owner != os.Geteuid() && owner != 0:
		return nil, fmt.Errorf("it belongs to another user (%d)", owner)
	}
	file, err := object.OpenRegular(name)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		file.Close()
		return nil, fs.ErrNotExist // it was replaced just now
	}
	return file, nil
}
