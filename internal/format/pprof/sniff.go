package pprof

import (
	"errors"
	"slices"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// Protobuf's wire types.
const wireVarint, wireBytes = 0, 2

// Is reports whether the start of a file, unpacked, looks like a profile.proto, which has no magic number.
func Is(head []byte) bool {
	fields, err := countFields(head)
	// Text can parse as fields, but lacks the small tags and lengths inside them.
	binary := slices.ContainsFunc(head, func(b byte) bool { return b < '\t' })
	return binary && fields > 0 && (err == nil || errors.Is(err, cursor.ErrTruncated))
}

// countFields counts the whole fields of a Profile message, up to the first that cannot be one.
func countFields(data []byte) (n int, err error) {
	const lastTable, lastField = 6, 31 // the fields up to the string table are messages and strings
	c := cursor.New("pprof", data)
	for ; c.Len() > 0; n++ {
		switch tag := c.ULEB(); {
		case tag>>3 == 0 || tag>>3 > lastField:
			c.Failf("an unknown field")
		case tag&7 == wireBytes:
			c.Skip(c.ULEB())
		case tag&7 == wireVarint && tag>>3 > lastTable:
			c.ULEB()
		default:
			c.Failf("a field of the wrong type")
		}
		if c.Err() != nil {
			return n, c.Err()
		}
	}
	return n, nil
}
