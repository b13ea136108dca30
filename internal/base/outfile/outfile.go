// Package outfile writes an output so that it appears whole or not at all.
//
// It owns the early check that a path can be written, and the temporary file. A File is not safe for
// concurrent use.
package outfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const maxLinks = 40 // as in Linux

// File is an output in the making. A regular file is replaced at Commit; a
// device, a pipe or an open descriptor is written as it goes.
type File struct {
	Path string // as given to Create

	target string      // what Commit replaces, with links resolved; empty for a stream
	stream fs.FileInfo // of a device or a pipe, as it was at first
	held   string      // the name by which target is reached while file is open
	letGo  func()      // ends held
	file   *os.File    // nil until it is needed, so that a long wait leaves nothing to clean up
	temp   string      // the name of file, if it is temporary and has one
	err    error       // the first failure, or fs.ErrClosed
}

// Create checks that path can be written, and changes nothing yet.
func Create(path string) (*File, error) {
	if path == "" {
		return nil, errors.New("the output's name is empty; name a file")
	}
	f := &File{Path: path}
	if err := f.prepare(); err != nil {
		return nil, f.explain(err)
	}
	return f, nil
}

func (f *File) prepare() error {
	info, err := os.Stat(f.Path)
	exists := err == nil
	switch {
	case exists && info.IsDir():
		return errFolder
	case !exists && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	target, err := resolve(f.Path)
	if err != nil {
		return err
	}
	if fd, ok := descriptor(target); ok {
		f.file, err = duplicate(fd, f.Path)
		return err
	}
	if err := checkStrangers(f.Path, target); err != nil {
		return err
	}
	if exists && (!info.Mode().IsRegular() || isDescriptorFolder(filepath.Dir(target))) {
		f.stream = info
		f.file, err = openStream(f.Path, info)
		return err
	}
	if exists {
		if err := checkReplaceable(target, info); err != nil {
			return err
		}
	}
	f.target = target
	defer f.release()
	return f.open()
}

// open makes the file that takes the writes, if there is none yet.
func (f *File) open() (err error) {
	switch {
	case f.file != nil:
	case f.target == "":
		f.file, err = awaitReader(f.Path, f.stream)
	default:
		if f.held, f.letGo, err = hold(f.target); err != nil {
			return err
		}
		if f.file = openUnnamed(filepath.Dir(f.held)); f.file == nil {
			name := f.tempName()
			if f.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
				return err
			}
			f.temp = name
		}
		if old, err := os.Lstat(f.held); err == nil && old.Mode().IsRegular() {
			_ = f.file.Chmod(old.Mode().Perm()) // some file systems have no modes
		}
	}
	return err
}

func (f *File) tempName() string {
	return filepath.Join(filepath.Dir(f.held), ".skink-"+rand.Text()[:12]+".tmp")
}

// Write adds to the output. After a failure, Commit fails too.
func (f *File) Write(p []byte) (n int, err error) {
	if f.err != nil {
		return 0, f.err
	}
	if err = f.open(); err == nil {
		n, err = f.file.Write(p)
	}
	if err != nil {
		f.err = f.explain(err)
	}
	return n, f.err
}

// Commit puts the output in its place. If it fails, a file that was there is unchanged.
func (f *File) Commit() error {
	defer f.Discard()
	if f.err != nil {
		return f.err
	}
	if err := f.finish(); err != nil {
		return f.explain(err)
	}
	if f.target == "" {
		return nil
	}
	temp := f.temp
	f.temp = "" // it is whole now, and worth keeping even if it cannot take its name
	if err := os.Rename(temp, f.held); err != nil {
		return fmt.Errorf("cannot replace %s: %w; the output is kept as %s", f.Path, cause(err), filepath.Join(filepath.Dir(f.target), filepath.Base(temp)))
	}
	return nil
}

// finish closes the file. A temporary one is then on the disk, under a name.
func (f *File) finish() error {
	if err := f.open(); err != nil {
		return err
	}
	if f.target != "" {
		err := f.file.Sync()
		if err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
		if f.temp == "" {
			name := f.tempName()
			if err := link(f.file, name); err != nil {
				return err
			}
			f.temp = name
		}
	}
	return f.file.Close()
}

// Discard drops what was written. It does nothing after Commit, so it can be deferred.
func (f *File) Discard() {
	f.release()
	f.err = f.explain(fs.ErrClosed)
}

func (f *File) release() {
	if f.file != nil {
		f.file.Close()
	}
	if f.temp != "" {
		_ = os.Remove(f.temp)
	}
	if f.letGo != nil {
		f.letGo()
	}
	f.file, f.temp, f.letGo = nil, "", nil
}

// Beside returns a name for the output's path with a suffix, which stays in the same folder whatever is renamed later.
// The name is not for showing, and the folder is held for as long as the process lives.
func (f *File) Beside(suffix string) string {
	dir, base := filepath.Split(f.Path)
	if dir, err := filepath.EvalSymlinks(dir + "."); err == nil {
		if name, _, err := hold(filepath.Join(dir, base+suffix)); err == nil {
			return name
		}
	}
	return f.Path + suffix
}

// awaitReader opens a FIFO that had no reader at first.
func awaitReader(path string, was fs.FileInfo) (*os.File, error) {
	for {
		if file, err := openStream(path, was); file != nil || err != nil {
			return file, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// resolve follows links to the name that they end at, which need not exist.
// It stops at an open descriptor, whose link is no path.
func resolve(path string) (string, error) {
	for range maxLinks {
		// Dir and Join would fold "link/.." away before the link is followed.
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, name)
		next, err := os.Readlink(path)
		if err != nil || isDescriptorFolder(dir) {
			return path, nil
		}
		if path = next; !filepath.IsAbs(next) {
			path = dir + string(filepath.Separator) + next
		}
	}
	return "", syscall.ELOOP
}

func isDescriptorFolder(dir string) bool {
	ok, _ := filepath.Match("/proc/*/fd", dir)
	return ok || dir == "/dev/fd"
}
