package pdb

import (
	"fmt"
	"sort"

	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/binary/object/msf"
)

// typeTable finds the records of the TPI or IPI stream, which are numbered by their order.
// The stream can take gigabytes, but an index tells where a record lies every 8 KiB or so.
type typeTable struct {
	name    string
	records msf.Stream
	pages   []typePage
}

type typePage struct {
	first, offset uint32
	records       lazy[[][]byte] // each from its kind on
}

func newTypeTable(name string, stream msf.Stream, streams *object.PDBStreams) (*typeTable, error) {
	const headerSize = 56
	t := &typeTable{name: name}
	if stream.Size() == 0 {
		return t, nil
	}
	c := stream.Cursor(name, 0, headerSize)
	c.Skip(4) // version
	recordsAt, first := c.U32(), c.U32()
	c.Skip(4)
	t.records = stream.Part(uint64(recordsAt), uint64(c.U32()))
	hashes := streams.Stream(c.U16())
	c.Skip(18) // what lookups by name need
	// Without the index, all records are one page.
	index := hashes.Cursor(name, uint64(c.U32()), uint64(c.U32()))
	t.pages = append(make([]typePage, 0, 1+index.Len()/8), typePage{first: first})
	for index.Len() >= 8 {
		first, offset := index.U32(), index.U32()
		if last := &t.pages[len(t.pages)-1]; first > last.first && offset > last.offset {
			t.pages = append(t.pages, typePage{first: first, offset: offset})
		}
	}
	return t, c.Err()
}

// record returns a record's kind and a cursor over its fields, which has failed if there is no such record.
func (t *typeTable) record(index uint32) (uint16, cursor.Cursor) {
	var records [][]byte
	var err error
	i := sort.Search(len(t.pages), func(i int) bool { return t.pages[i].first > index }) - 1
	if i >= 0 {
		records, err = t.pages[i].records.get(func() ([][]byte, error) { return t.readPage(i) })
		if n := index - t.pages[i].first; uint64(n) < uint64(len(records)) {
			c := cursor.New(t.name, records[n])
			kind := c.U16()
			return kind, c
		}
	}
	if err == nil {
		err = fmt.Errorf("there is no record %#x", index)
	}
	c := cursor.New(t.name, nil)
	c.Fail(err)
	return 0, c
}

func (t *typeTable) readPage(i int) ([][]byte, error) {
	start, end := uint64(t.pages[i].offset), t.records.Size()
	if i+1 < len(t.pages) {
		end = uint64(t.pages[i+1].offset)
	}
	c := t.records.Cursor("page", start, end-start)
	count := 0
	for ahead := c; ahead.Len() > 0; count++ {
		ahead.Skip(uint64(ahead.U16()))
	}
	records := make([][]byte, 0, count)
	for c.Len() > 0 {
		records = append(records, c.Bytes(uint64(c.U16())))
	}
	return records, c.Err()
}
