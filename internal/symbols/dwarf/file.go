package dwarf

import (
	"fmt"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// section is a debug section that is fetched on first use.
type section struct {
	name    string
	load    func() ([]byte, error)
	decoded atomic.Uint64 // see charge
}

// at returns a cursor at an offset. It has failed already if the section is unreadable.
func (s *section) at(offset uint64) cursor.Cursor {
	data, err := s.load()
	c := cursor.New(s.name, data)
	if err != nil {
		c.Fail(err)
	}
	c.SeekTo(offset)
	return c
}

// charge counts bytes that c decodes, and fails it once the section has been
// decoded many times over. Entries that all point at the same long table would
// otherwise cost time and memory in the square of the file's size.
func (s *section) charge(c *cursor.Cursor, n uint64) {
	const maxPasses, slack = 32, 1 << 20
	if data, _ := s.load(); s.decoded.Add(n) > maxPasses*uint64(len(data))+slack {
		c.Failf("the same tables are used over %d times", maxPasses)
	}
}

// file is one set of debug sections, with the units that have been opened in it.
type file struct {
	info, abbrev, aranges, line, ranges, rnglists *section
	str, lineStr, strOffsets, addr                *section

	companions Companions   // nil if there are none to be had
	shared     func() *file // the supplementary file, or nil
	skeleton   *unit        // if this is a split unit's file
	unlinked   bool         // it is an object file

	preloaded   sync.Once
	unitOffsets func() ([]uint64, error)
	units       memo[uint64, *unit]
	abbrevs     memo[abbrevKey, *abbrevTable]
}

func newFile(sections Sections) *file {
	open := func(name string) *section {
		return &section{name: name, load: sync.OnceValues(func() ([]byte, error) { return sections(name) })}
	}
	f := &file{
		info: open(".debug_info"), abbrev: open(".debug_abbrev"), aranges: open(".debug_aranges"),
		line: open(".debug_line"), ranges: open(".debug_ranges"), rnglists: open(".debug_rnglists"),
		str: open(".debug_str"), lineStr: open(".debug_line_str"),
		strOffsets: open(".debug_str_offsets"), addr: open(".debug_addr"),
	}
	f.shared = func() *file { return nil }
	f.unitOffsets = sync.OnceValues(f.listUnits)
	return f
}

// preload fetches the sections that nearly every answer needs. Inflating them
// is most of the first lookup's cost, and .debug_info outweighs all the others.
func (f *file) preload() {
	f.preloaded.Do(func() {
		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() {
			for _, s := range []*section{f.abbrev, f.line, f.str, f.rnglists, f.ranges} {
				s.at(0)
			}
		})
		f.info.at(0)
	})
}

// listUnits returns where each unit starts, up to the first that is damaged.
func (f *file) listUnits() ([]uint64, error) {
	var offsets []uint64
	c := f.info.at(0)
	for c.Len() > 0 {
		offset := c.Pos()
		if content, _ := contribution(&c); content.Len() > 0 {
			offsets = append(offsets, offset)
		}
	}
	return offsets, c.Err()
}

func (f *file) unitAt(offset uint64) (*unit, error) {
	return f.units.get(offset, f.openUnit)
}

// unitAround returns the unit that holds the entry at an offset.
func (f *file) unitAround(offset uint64) (*unit, error) {
	offsets, _ := f.unitOffsets() // the units before any damage are sound
	i := sort.Search(len(offsets), func(i int) bool { return offsets[i] > offset })
	if i == 0 {
		return nil, fmt.Errorf("%s+%#x: a reference to no unit", f.info.name, offset)
	}
	return f.unitAt(offsets[i-1])
}

// contribution consumes a length and what it spans. The length's own format
// tells 32-bit DWARF from 64-bit (7.4).
func contribution(c *cursor.Cursor) (content cursor.Cursor, offsetSize uint8) {
	length := uint64(c.U32())
	if length == 0xffffffff {
		return c.Sub(c.U64()), 8
	}
	return c.Sub(length), 4
}

// memo computes a value once for each key. Different keys do not wait for each other.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func(K) (V, error)) (V, error) {
	m.mu.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil {
			m.values = map[K]func() (V, error){}
		}
		value = sync.OnceValues(func() (V, error) { return compute(key) })
		m.values[key] = value
	}
	m.mu.Unlock()
	return value()
}
