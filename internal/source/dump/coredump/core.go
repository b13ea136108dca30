// Package coredump reads ELF core files, as Linux, gdb's gcore and qemu-user write them.
//
// It owns the core's notes and memory, and works out which files the process had
// mapped. Opening a core reads its headers and notes; memory is read when asked for,
// so a core of any size opens on any host. A Core serves one goroutine.
package coredump

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	pageSize = 4096 // the smallest
	cutHint  = "the disk was full, `ulimit -c` was too low, or a copy was interrupted"
)

// Core is an open core file.
type Core struct {
	path     string
	file     io.ReaderAt
	size     uint64
	word     int
	segments []program // the loadable ones, by address
	dump     dump.Process

	name  string            // of the process, at most 15 bytes
	aux   map[uint64]uint64 // the auxiliary vector
	files []event.Map       // from NT_FILE, by address
	parts map[string][]event.Map
	// biases tell, by path, how far from its own addresses a file was loaded.
	biases map[string]func(*object.File) uint64
}

// Read parses the headers and notes of a core of that size. Errors mention path.
func Read(path string, file io.ReaderAt, size int64) (*Core, error) {
	c := &Core{
		path: path, file: file, size: uint64(size),
		aux: map[uint64]uint64{}, parts: map[string][]event.Map{}, biases: map[string]func(*object.File) uint64{},
	}
	if err := c.parse(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (c *Core) parse() error {
	h, err := readHeader(c.file, c.size)
	if err != nil {
		return err
	}
	if h.kind != elf.ET_CORE {
		return errors.New("it is a program or a library, and no core file; name the core, and the program with --exe")
	}
	programs, err := h.readPrograms(c.file, c.size)
	if err != nil {
		return fmt.Errorf("%w: %s", err, cutHint)
	}
	c.dump.Arch, c.word = h.arch, h.arch.PtrSize()
	var needed uint64
	for _, p := range programs {
		if p.fileSize > 0 {
			needed = max(needed, p.offset+p.fileSize)
		}
		if p.kind == elf.PT_LOAD && p.end() > p.addr {
			p.fileSize = min(p.fileSize, p.memSize)
			c.segments = append(c.segments, p)
		}
	}
	slices.SortFunc(c.segments, func(a, b program) int { return cmp.Compare(a.addr, b.addr) })
	c.segments = disjoint(c.segments, func(p program) (uint64, uint64) { return p.addr, p.end() })
	cut := fmt.Sprintf("is cut short, with %d of its %d bytes", c.size, needed)
	if c.dump.Cut = needed > c.size; c.dump.Cut {
		c.gap("%s %s (%s); what the rest held is missing, and files cannot be checked against it", c.path, cut, cutHint)
	}
	c.readNotes(programs)
	switch {
	case len(c.dump.Threads) > 0:
		return nil
	case c.dump.Cut:
		return fmt.Errorf("it %s, and the threads' registers were in the rest: %s", cut, cutHint)
	}
	return errors.New("it lists no threads; it is damaged, or no core of a Linux process")
}

// disjoint drops each item of a sorted list that overlaps the one before it.
func disjoint[T any](items []T, bounds func(T) (start, end uint64)) []T {
	var reached uint64
	kept := items[:0]
	for _, item := range items {
		if start, end := bounds(item); start >= reached && end > start {
			kept, reached = append(kept, item), end
		}
	}
	return kept
}

func (c *Core) gap(format string, args ...any) {
	c.dump.Gaps = append(c.dump.Gaps, fmt.Sprintf(format, args...))
}

// segmentsFrom returns the segments that end after a.
func (c *Core) segmentsFrom(a uint64) []program {
	return c.segments[sort.Search(len(c.segments), func(i int) bool { return c.segments[i].end() > a }):]
}

func (c *Core) segmentAt(a uint64) (program, bool) {
	if rest := c.segmentsFrom(a); len(rest) > 0 && rest[0].addr <= a {
		return rest[0], true
	}
	return program{}, false
}

func (c *Core) read(a addr.Runtime, buf []byte) (filled int) {
	for _, s := range c.segmentsFrom(uint64(a)) {
		into := uint64(a) + uint64(filled) - s.addr
		if filled == len(buf) || into >= s.fileSize || s.offset >= c.size || into >= c.size-s.offset {
			break
		}
		rest := buf[filled:]
		n, _ := c.file.ReadAt(rest[:min(uint64(len(rest)), s.fileSize-into)], int64(s.offset+into))
		filled += n
	}
	return filled
}

// bytes returns up to size bytes of memory.
func (c *Core) bytes(a, size uint64) []byte {
	buf := make([]byte, size)
	return buf[:c.read(addr.Runtime(a), buf)]
}

// words returns a cursor over up to count words of memory.
func (c *Core) words(a uint64, count int) *cursor.Cursor {
	words := cursor.New("memory", c.bytes(a, uint64(count*c.word)))
	return &words
}

// pathAt reads a path from memory, and returns "" if that fails.
func (c *Core) pathAt(a uint64) string {
	const maxPath = 4096
	text := cursor.New("path", c.bytes(a, maxPath))
	name := string(text.CString())
	return c.fromWorkingFolder(name)
}

// fromWorkingFolder completes a relative path. A process leaves its core in its working folder.
func (c *Core) fromWorkingFolder(name string) string {
	if name == "" || name[0] == '/' {
		return name
	}
	return filepath.ToSlash(filepath.Join(filepath.Dir(c.path), name))
}

// wrap reduces a sum of addresses to the process's word size.
func (c *Core) wrap(a uint64) uint64 { return a << (64 - 8*c.word) >> (64 - 8*c.word) }
