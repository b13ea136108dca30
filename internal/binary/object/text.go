package object

import (
	"bytes"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

// paddedText consumes a field of that size, and returns what comes before its first zero.
func paddedText(c *cursor.Cursor, size uint64) []byte {
	text, _, _ := bytes.Cut(c.Bytes(size), []byte{0})
	return text
}

// cutName reads a name that ends at a zero, with its table, or at MaxNameLength.
func cutName(c cursor.Cursor) []byte { return paddedText(&c, min(c.Len(), MaxNameLength)) }
