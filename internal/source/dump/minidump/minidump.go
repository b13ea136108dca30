// Package minidump reads the minidumps that Windows, Wine, Breakpad, Crashpad and lldb write.
//
// It owns the streams of a dump and what each writer means by them; finding the modules' files happens
// elsewhere. Reading a dump takes in its lists, and memory only when that is asked for, so a dump of
// any size opens on any host. A dump serves one goroutine.
package minidump

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/source/dump"
)

const (
	signature = "MDMP"
	// maxLists bounds the bytes of all lists and names together: a million threads, or five million ranges.
	maxLists = 512 << 20
	maxName  = 64 << 10 // the longest path of Windows, in bytes
	cutHint  = "the disk was full, the writer was killed, or a copy was interrupted"
)

// The streams that are read. Those from 0x47670000 on are Breakpad's.
const (
	threadList     = 3
	moduleList     = 4
	memoryList     = 5
	exceptionInfo  = 6
	systemInfo     = 7
	memory64List   = 9
	miscInfo       = 15
	memoryInfoList = 16
	threadNames    = 24
	wineModules    = 0xfff0 // only Wine writes it
	breakpadInfo   = 0x47670001
	linuxStatus    = 0x47670004
	linuxCommand   = 0x47670006
	linuxMaps      = 0x47670009
)

// location is a range of the file.
type location struct{ offset, size uint64 }

func readLocation(c *cursor.Cursor) location {
	size := uint64(c.U32())
	return location{uint64(c.U32()), size}
}

type reader struct {
	path    string
	file    io.ReaderAt
	size    uint64
	needed  uint64 // the size that the file would have if it held all that it points to
	taken   uint64 // towards maxLists
	streams map[uint32]location
	ranges  []memoryRange
	dump    dump.Process
}

// Is reports whether a file starts as a minidump does, in either byte order.
func Is(file io.ReaderAt) bool {
	var start [len(signature)]byte
	_, _ = file.ReadAt(start[:], 0) // a shorter file does not match
	return string(start[:]) == signature || string(start[:]) == "PMDM"
}

// Read describes the process in a minidump of that size. Errors mention path.
func Read(path string, file io.ReaderAt, size int64) (*dump.Process, error) {
	r := &reader{path: path, file: file, size: uint64(size), streams: map[uint32]location{}}
	err := r.parse()
	r.dump.Cut = r.needed > r.size
	cut := fmt.Sprintf("is cut short, with %d of at least %d bytes", r.size, r.needed)
	switch {
	case r.taken > maxLists:
		return nil, fmt.Errorf("%s: its lists and names take more than %d MB; it is probably damaged", path, maxLists>>20)
	case err != nil && r.dump.Cut:
		return nil, fmt.Errorf("%s: it %s (%s), and %w", path, cut, cutHint, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case r.dump.Cut:
		r.dump.Gaps = append([]string{fmt.Sprintf("%s %s (%s); what the rest held is missing", path, cut, cutHint)}, r.dump.Gaps...)
	}
	return &r.dump, nil
}

func (r *reader) parse() error {
	if err := r.readDirectory(); err != nil {
		return err
	}
	if err := r.readSystem(); err != nil {
		return err
	}
	r.readMemoryLists()
	if r.readThreads(); len(r.dump.Threads) == 0 {
		return errors.New("it lists no threads")
	}
	r.sortMemory()
	r.readModules()
	r.findCode()
	r.readProcess()
	r.dump.Read, r.dump.Image, r.dump.AddressBits = r.read, r.image, r.addressBits()
	return nil
}

func (r *reader) readDirectory() error {
	const headerSize, entrySize, knownVersion = 32, 12, 0xa793
	h := r.at("header", location{0, headerSize})
	magic, version := string(h.Bytes(4)), h.U16()
	h.Skip(2) // the writer's own version
	count, offset := uint64(h.U32()), uint64(h.U32())
	switch {
	case h.Err() != nil:
		return errors.New("its header is incomplete")
	case magic != signature:
		return errors.New("big-endian minidumps are not supported")
	case version != knownVersion:
		return fmt.Errorf("it is a minidump of an unknown kind: its version is %#x, not %#x", version, knownVersion)
	}
	for c := r.at("directory", location{offset, count * entrySize}); c.Len() >= entrySize; {
		kind, where := c.U32(), readLocation(&c)
		// lldb writes an exception for each thread that has one, and the first is the one that stopped the process.
		if _, seen := r.streams[kind]; !seen && kind != 0 && where.size > 0 {
			r.streams[kind] = where
			r.clip(where)
		}
	}
	return nil
}

// clip returns the part of a range that the file holds, and notes the rest as lost.
func (r *reader) clip(l location) location {
	if l.size == 0 {
		return l
	}
	r.needed = max(r.needed, l.offset+min(l.size, ^l.offset))
	return location{l.offset, min(l.size, r.size-min(l.offset, r.size))}
}

// bytes returns as much of a range as the file holds.
func (r *reader) bytes(l location) []byte {
	l = r.clip(l)
	if r.taken += l.size; r.taken > maxLists || l.size == 0 {
		return nil
	}
	data := make([]byte, l.size)
	n, _ := r.file.ReadAt(data, int64(l.offset))
	return data[:n]
}

func (r *reader) at(name string, l location) cursor.Cursor { return cursor.New(name, r.bytes(l)) }

// stream is empty if the dump has none of that kind.
func (r *reader) stream(name string, kind uint32) cursor.Cursor { return r.at(name, r.streams[kind]) }

// list calls each for the entries of a stream that starts with their count.
func (r *reader) list(name string, kind uint32, entrySize uint64, each func(entry *cursor.Cursor)) {
	size := r.streams[kind].size
	if size == 0 {
		return
	}
	c := r.stream(name, kind)
	count := uint64(c.U32())
	if size == 8+count*entrySize { // Breakpad on some 64-bit systems aligns the entries
		c.Skip(4)
	}
	for ; count > 0 && c.Len() >= entrySize; count-- {
		entry := c.Sub(entrySize)
		each(&entry)
	}
	if count > 0 || c.Err() != nil {
		r.gap("some or all of the %s of %s are lost", name, r.path)
	}
}

// text reads a MINIDUMP_STRING.
func (r *reader) text(offset uint64) string {
	if offset == 0 {
		return ""
	}
	length := r.at("string", location{offset, 4})
	c := r.at("string", location{offset + 4, min(uint64(length.U32()), maxName)})
	units := make([]uint16, c.Len()/2)
	for i := range units {
		units[i] = c.U16()
	}
	text, _, _ := strings.Cut(string(utf16.Decode(units)), "\x00") // lldb counts the terminator
	return text
}

// address drops the sign that Windows extends a 32-bit address with.
func (r *reader) address(a uint64) addr.Runtime {
	if r.dump.Arch.PtrSize() == 4 {
		a = uint64(uint32(a))
	}
	return addr.Runtime(a)
}

func (r *reader) gap(format string, args ...any) {
	r.dump.Gaps = append(r.dump.Gaps, fmt.Sprintf(format, args...))
}
