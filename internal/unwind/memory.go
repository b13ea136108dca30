package unwind

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// reader reads integers from a Memory.
type reader struct {
	Memory
	buf [8]byte // here, since what is passed to More escapes
}

// word is Uint for a whole word, with a short path for the stack.
func (r *reader) word(a uint64, size int) (uint64, bool) {
	if offset := a - uint64(r.Start); size == 8 && offset < uint64(len(r.Stack)) && uint64(len(r.Stack))-offset >= 8 {
		return wordAt(r.Stack, offset), true
	}
	return r.Uint(addr.Runtime(a), size)
}

// Uint implements rule.Memory.
func (r *reader) Uint(a addr.Runtime, size int) (uint64, bool) {
	r.buf = [8]byte{}
	if offset := uint64(a - r.Start); offset < uint64(len(r.Stack)) && uint64(len(r.Stack))-offset >= uint64(size) {
		copy(r.buf[:size], r.Stack[offset:])
	} else if r.More == nil || !r.More(a, r.buf[:size]) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(r.buf[:]), true
}
