package object

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"unsafe"
)

// ErrShrunk reports a read from a mapped file that has been cut since it was opened.
var ErrShrunk = errors.New("the file shrank while it was being read")

// ShrunkError is ErrShrunk with the file's name, for a caller that cannot tell which of several it was.
type ShrunkError struct{ Path string }

func (ShrunkError) Error() string { return ErrShrunk.Error() }
func (ShrunkError) Unwrap() error { return ErrShrunk }

// Guard runs read, and returns a ShrunkError if it touches a page that a mapped
// file no longer has. It covers the calling goroutine alone.
func Guard(read func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = ShrunkError{mappedAt(r.Addr())}
		default:
			panic(r)
		}
	}()
	read()
	return nil
}

// Guarded is Guard for a read that can fail. A fault comes before its own error.
func Guarded(read func() error) (err error) {
	fault := Guard(func() { err = read() })
	return cmp.Or(fault, err)
}

// Safely is Guarded for a program that must go on, as a server or a recorder must: a panic becomes an error too.
func Safely(read func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("a bug in skink stopped it from reading the file: %v", r)
		}
	}()
	return Guarded(read)
}

// mapping is the place of a file in memory.
type mapping struct {
	start, size uintptr
	path        string
}

// mappings tells whose an address is. It remembers the last that were released,
// since a deferred Close runs between a fault and the Guard that catches it.
var mappings = struct {
	sync.Mutex
	live     map[uintptr]mapping
	released []mapping
}{live: map[uintptr]mapping{}}

// track notes that data is the file at path, until the result is called in place of release.
func track(path string, data []byte, release func() error) func() error {
	const remembered = 64
	m := mapping{uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), path} //nolint:gosec // the address is only compared
	mappings.Lock()
	defer mappings.Unlock()
	mappings.live[m.start] = m
	return func() error {
		mappings.Lock()
		delete(mappings.live, m.start)
		mappings.released = append(mappings.released[max(len(mappings.released)-remembered, 0):], m)
		mappings.Unlock()
		return release()
	}
}

func mappedAt(address uintptr) (path string) {
	mappings.Lock()
	defer mappings.Unlock()
	for _, m := range slices.Backward(slices.AppendSeq(slices.Clone(mappings.released), maps.Values(mappings.live))) {
		if address-m.start < m.size {
			return m.path
		}
	}
	return "a file in the cache" // the only others that are mapped
}
