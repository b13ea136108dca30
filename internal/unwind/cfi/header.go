package cfi

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

const headerName = ".eh_frame_hdr"

// Header is a parsed .eh_frame_hdr. The zero value has no search table.
type Header struct {
	Frames addr.File // where .eh_frame is
	search searchTable
}

// searchTable lists each function's start and the address of its FDE, sorted by the former.
type searchTable struct {
	base  addr.File // what both count from
	pairs []byte
	count int
}

const pairSize = 8

// ParseHeader reads .eh_frame_hdr (Linux Standard Base, Core, 10.6.2).
// A search table that is cut short, or not in the encoding that all linkers use, is ignored.
func ParseHeader(a arch.Arch, s Section) (Header, error) {
	c := cursor.New(headerName, s.Data)
	if version := c.U8(); version != 1 {
		c.Failf("version %d", version)
	}
	framesEncoding, countEncoding, tableEncoding := c.U8(), c.U8(), c.U8()
	h := Header{Frames: readPointer(&c, framesEncoding, a.PtrSize(), s.Addr)}
	if c.Err() != nil {
		return Header{}, c.Err()
	}
	if countEncoding != encodingOmit && tableEncoding == encodingDataRel|encodingSData4 {
		if count := readNumber(&c, countEncoding, a.PtrSize()); count <= c.Len()/pairSize {
			h.search = searchTable{s.Addr, c.Bytes(count * pairSize), int(count)}
		}
	}
	return h, nil
}

func (s *searchTable) entry(i int) (start, fde addr.File) {
	c := cursor.New(headerName, s.pairs[i*pairSize:])
	pair := c.U64()
	return s.base + addr.File(int32(pair)), s.base + addr.File(int32(pair>>32))
}
