package format

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/format/firefox"
)

// The Firefox Profiler's binary container, JSLB, is a table of slabs: pieces of JSON, and
// arrays of numbers. In the JSON, {"$s":N} stands for slab N.
const (
	slabMagic   = "\xdc\xdfJSLB\x01\x00"
	slabVersion = 1
)

// The kinds of slab. The integers come in pairs, the signed one first.
const (
	slabFloat32 = 6
	slabFloat64 = 7
	slabJSON    = 10
)

var (
	slabWidths = [...]int{1, 1, 2, 2, 4, 4, 4, 8, 8, 8, 1}
	// Inside a JSON string these quotes would be escaped.
	slabReference = regexp.MustCompile(`\{\s*"\$s"\s*:\s*(\d{1,9})\s*\}`)
)

type slab struct {
	kind uint32
	data []byte
}

type slabs struct {
	list  []slab
	out   []byte
	limit int
	steps int // references followed
}

// slabsToJSON spells a container out as plain JSON of about limit bytes at most.
func slabsToJSON(data []byte, limit int) ([]byte, error) {
	c := cursor.At("JSLB", data, uint64(len(slabMagic)))
	version, count, root := c.U32(), c.U32(), c.U32()
	if c.Err() == nil && version != slabVersion {
		return nil, fmt.Errorf("it is a JSLB container of version %d, and this skink reads version %d; save it as JSON", version, slabVersion)
	}
	// A byte becomes five at most, so more means that slabs are used over and over.
	s := slabs{limit: int(min(int64(limit), 16*int64(len(data))))}
	for i := uint32(0); i < count && c.Err() == nil; i++ {
		kind, start, size := c.U32(), c.U32(), c.U32()
		body := cursor.At("JSLB", data, uint64(start))
		s.list = append(s.list, slab{kind: kind, data: body.Bytes(uint64(size))})
		if body.Err() != nil {
			return nil, firefox.ErrCut
		}
	}
	if c.Err() != nil {
		return nil, firefox.ErrCut
	}
	err := s.spell(uint64(root), 0)
	return s.out, err
}

func (s *slabs) spell(row uint64, depth int) error {
	const maxDepth = 16
	if s.steps++; len(s.out)+s.steps > s.limit {
		return fmt.Errorf("it holds more than the limit of %d bytes of JSON; record for less time", s.limit)
	}
	if row >= uint64(len(s.list)) || depth > maxDepth || s.list[row].kind > slabJSON {
		return fmt.Errorf("%w: slab %d is missing, of an unknown kind, or nested too deep", firefox.ErrCorrupt, row)
	}
	one := s.list[row]
	if one.kind != slabJSON {
		s.numbers(one)
		return nil
	}
	for text := one.data; ; {
		at := slabReference.FindSubmatchIndex(text)
		if at == nil {
			s.out = append(s.out, text...)
			return nil
		}
		s.out = append(s.out, text[:at[0]]...)
		inner, _ := strconv.ParseUint(string(text[at[2]:at[3]]), 10, 64)
		if err := s.spell(inner, depth+1); err != nil {
			return err
		}
		text = text[at[1]:]
	}
}

func (s *slabs) numbers(one slab) {
	width := slabWidths[one.kind]
	s.out = append(s.out, '[')
	for c := cursor.New("JSLB", one.data); c.Len() >= uint64(width); s.out = append(s.out, ',') {
		switch bits, unused := c.Uint(width), 64-8*width; {
		case one.kind == slabFloat32:
			s.float(float64(math.Float32frombits(uint32(bits))))
		case one.kind == slabFloat64:
			s.float(math.Float64frombits(bits))
		case one.kind%2 == 0:
			s.out = strconv.AppendInt(s.out, int64(bits<<unused)>>unused, 10)
		default:
			s.out = strconv.AppendUint(s.out, bits, 10)
		}
	}
	s.out = append(bytes.TrimSuffix(s.out, []byte(",")), ']')
}

func (s *slabs) float(f float64) {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		s.out = append(s.out, "null"...)
	case f == math.Trunc(f) && math.Abs(f) < 1<<53:
		s.out = strconv.AppendInt(s.out, int64(f), 10)
	default:
		s.out = strconv.AppendFloat(s.out, f, 'g', -1, 64)
	}
}
