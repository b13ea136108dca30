// Package locate finds the debug file that belongs to a binary.
//
// It never returns a file from another build, and keeps a record of where it
// looked. It reads no more of a file than its headers, ID and checksum. Of
// skink's packages it imports only object.
package locate

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/skink-profiler/skink/internal/object"
)

// ErrAbsent reports that there is no file in a place.
var ErrAbsent = errors.New("not there")

// Finder knows the places to look in. The zero Finder and a nil one look in
// the system's. It is safe for concurrent use.
type Finder struct {
	// DebugDirs are trees laid out like /usr/lib/debug, which is the default.
	DebugDirs []string
}

// Attempt is one place that was tried.
type Attempt struct {
	Path string
	Err  error // nil if the file was taken, ErrAbsent if there is none, or why it was refused
}

// Refused reports whether there was a file that could not be used.
func (a Attempt) Refused() bool { return a.Err != nil && !errors.Is(a.Err, ErrAbsent) }

// Search is the outcome of looking for a file.
type Search struct {
	File     *object.File // nil if none was found; the caller closes it
	Attempts []Attempt
}

// wanted is what tells the right debug file from others, and where its binary is.
type wanted struct {
	path    string
	id      object.ID
	link    object.DebugLink
	hasLink bool
}

// DebugFile looks for the separate debug file of a binary, whose ID is id.
// The binary need not be at its Path any longer. Run it under object.Guard.
func (f *Finder) DebugFile(binary *object.File, id object.ID) Search {
	w := wanted{path: binary.Path, id: id}
	w.link, w.hasLink = binary.DebugLink()
	var search Search
	for _, path := range f.places(w) {
		if sameFile(path, binary.Path) {
			continue
		}
		file, err := w.open(path)
		search.Attempts = append(search.Attempts, Attempt{path, err})
		if err == nil {
			search.File = file
			break
		}
	}
	return search
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (w wanted) open(path string) (*object.File, error) {
	file, err := object.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, ErrAbsent
	}
	if err != nil {
		// The Attempt has the path already.
		if _, cause, ok := strings.Cut(err.Error(), path+": "); ok {
			err = errors.New(cause)
		}
		return nil, err
	}
	if fault := object.Guard(func() { err = w.check(file) }); fault != nil {
		err = fault
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// check returns why file is not the wanted one, or nil if it is.
func (w wanted) check(file *object.File) error {
	if file.Damage != nil {
		return file.Damage
	}
	switch code := file.ID().Code; {
	case code != "" && w.id.Code != "":
		if code != w.id.Code {
			return fmt.Errorf("it is from another build: its build ID is %s, not %s", code, w.id.Code)
		}
	case !w.hasLink:
		return errors.New("it has no build ID to check")
	default:
		if sum := crc32.ChecksumIEEE(file.Bytes()); sum != w.link.CRC {
			return fmt.Errorf("it is from another build: its checksum is %08x, not %08x", sum, w.link.CRC)
		}
	}
	if !file.HasDebugInfo() && file.Symbols() == nil && file.Section(".debug_frame") == nil {
		return errors.New("it is stripped too")
	}
	return nil
}
