package loader

import (
	"io"
	"io/fs"
	"os"
)

// ProcessFile is a file that a process writes and skink follows. If to hold it would keep its file
// system from being unmounted, it is opened for each use, and stands still once it has gone.
type ProcessFile struct {
	held   *os.File // nil if it is opened for each use
	reopen func() (*os.File, error)
	info   fs.FileInfo // as of the last use
}

// Open opens a file of the process's. Anyone can write to /tmp, so it
// refuses a link, anything but a plain file, and a third user's file.
func (p *Process) Open(path string) (*ProcessFile, error) {
	file, err := p.openPath(path)
	if err != nil {
		return nil, err
	}
	held := file
	if p.keep != nil {
		held = p.keep(file)
	}
	if held != file {
		defer file.Close()
	}
	if held != nil {
		return &ProcessFile{held: held}, nil
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return &ProcessFile{info: info, reopen: func() (*os.File, error) { return p.openPath(path) }}, nil
}

// again returns nil if the path no longer leads to the file.
func (f *ProcessFile) again() *os.File {
	file, err := f.reopen()
	if err != nil {
		return nil
	}
	if info, err := file.Stat(); err == nil && os.SameFile(info, f.info) {
		f.info = info
		return file
	}
	file.Close()
	return nil
}

// Stat describes the file.
func (f *ProcessFile) Stat() (fs.FileInfo, error) {
	if f.held != nil {
		return f.held.Stat()
	}
	f.again().Close()
	return f.info, nil
}

// ReadAt implements io.ReaderAt.
func (f *ProcessFile) ReadAt(buf []byte, offset int64) (int, error) {
	file := f.held
	if file == nil {
		if file = f.again(); file == nil {
			return 0, io.EOF
		}
		defer file.Close()
	}
	return file.ReadAt(buf, offset)
}

// Close lets the file go. f may be nil.
func (f *ProcessFile) Close() {
	if f != nil {
		f.held.Close()
	}
}
