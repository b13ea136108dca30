package compact

import (
	"iter"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	sectionName    = "__unwind_info"
	regularPage    = 2
	compressedPage = 3
	// The first level has a function's offset, its page's, and that of its exception tables.
	firstLevelWords = 3
)

// entry gives one encoding to a run of functions.
type entry struct {
	start, end addr.File
	encoding   uint32
}

// words is an array of 32-bit integers that is read in place.
type words []byte

func readWords(c *cursor.Cursor, offset, count uint64) words {
	c.SeekTo(offset)
	return c.Bytes(4 * count)
}

func (w words) count() int { return len(w) / 4 }

func (w words) at(i int) uint32 {
	c := cursor.At(sectionName, w, 4*uint64(i))
	return c.U32()
}

// index is the section's first level. Its last element only marks the end of the code.
type index struct {
	base               addr.File
	data               []byte
	common, firstLevel words
	err                error
}

func newIndex(base addr.File, data []byte) index {
	c := cursor.New(sectionName, data)
	if version := c.U32(); version != 1 {
		c.Failf("version %d is not supported", version)
	}
	commonAt, commonCount := uint64(c.U32()), uint64(c.U32())
	c.Skip(8) // personality routines
	firstAt, firstCount := uint64(c.U32()), uint64(c.U32())
	x := index{base: base, data: data}
	x.common = readWords(&c, commonAt, commonCount)
	x.firstLevel = readWords(&c, firstAt, firstCount*firstLevelWords)
	x.err = c.Err()
	return x
}

func (x *index) pageCount() int { return max(x.firstLevel.count()/firstLevelWords-1, 0) }

func (x *index) pageStart(i int) addr.File {
	return x.base + addr.File(x.firstLevel.at(i*firstLevelWords))
}

func (x *index) find(a addr.File) (entry, error) {
	if x.err != nil {
		return entry{}, x.err
	}
	after := sort.Search(x.pageCount(), func(i int) bool { return x.pageStart(i) > a })
	if after == 0 || a >= x.pageStart(after) {
		return entry{}, rule.ErrNotCovered
	}
	p := x.page(after - 1)
	if err := p.header.Err(); err != nil {
		return entry{}, err
	}
	if after = sort.Search(p.count, func(i int) bool { return p.start(i) > a }); after == 0 {
		return entry{}, rule.ErrNotCovered
	}
	return p.entry(after - 1)
}

// entries yields every entry that covers some code, and an error for each damaged page.
func (x *index) entries() iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		if x.err != nil {
			yield(entry{}, x.err)
			return
		}
		room := len(x.data) / 4 // pages that overlap could hold the square of that
		for i := range x.pageCount() {
			p := x.page(i)
			if room -= p.count; room < 0 {
				p.header.Failf("pages overlap")
			}
			if err := p.header.Err(); err != nil {
				if !yield(entry{}, err) {
					return
				}
				continue
			}
			for j := range p.count {
				if e, err := p.entry(j); (err != nil || e.start < e.end) && !yield(e, err) {
					return
				}
			}
		}
	}
}

// page is a part of the second level.
type page struct {
	*index
	header         cursor.Cursor
	first, end     addr.File
	compressed     bool
	count          int
	items, private words
}

func (x *index) page(i int) page {
	origin := uint64(x.firstLevel.at(i*firstLevelWords + 1))
	p := page{index: x, header: cursor.At(sectionName, x.data, origin), first: x.pageStart(i), end: x.pageStart(i + 1)}
	c := &p.header
	kind, itemsAt, count := c.U32(), origin+uint64(c.U16()), uint64(c.U16())
	switch kind {
	case regularPage:
		p.items = readWords(c, itemsAt, 2*count)
	case compressedPage:
		privateAt, privateCount := origin+uint64(c.U16()), uint64(c.U16())
		p.compressed, p.private = true, readWords(c, privateAt, privateCount)
		p.items = readWords(c, itemsAt, count)
	default:
		c.Failf("a page of kind %d", kind)
	}
	if c.Err() == nil {
		p.count = int(count)
	}
	return p
}

func (p *page) start(i int) addr.File {
	switch {
	case i == p.count:
		return p.end
	case p.compressed:
		return p.first + addr.File(p.items.at(i)&0xffffff)
	default:
		return p.base + addr.File(p.items.at(2*i))
	}
}

func (p *page) entry(i int) (entry, error) {
	e, c := entry{start: p.start(i), end: p.start(i + 1)}, p.header
	if e.end < e.start {
		c.Failf("the entry for %v is out of order", e.start)
	}
	if !p.compressed {
		e.encoding = p.items.at(2*i + 1)
		return e, c.Err()
	}
	switch n := int(p.items.at(i) >> 24); {
	case n < p.common.count():
		e.encoding = p.common.at(n)
	case n-p.common.count() < p.private.count():
		e.encoding = p.private.at(n - p.common.count())
	default:
		c.Failf("the entry for %v has encoding number %d, which does not exist", e.start, n)
	}
	return e, c.Err()
}
