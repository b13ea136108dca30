package perfrecord

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// AppendShrunk appends r to dst. A sample loses the room that its copy of the stack left unused. The
// rest is left as a hole, and the sample decodes as before once the caller has copied stack into that.
func (l *Layout) AppendShrunk(dst []byte, r Record) (longer, hole, stack []byte) {
	const (
		words = FieldIdentifier | FieldIP | FieldTID | FieldTime | FieldAddr | FieldID | FieldStreamID | FieldCPU | FieldPeriod
		known = words | FieldCallchain | FieldRegsUser | FieldStackUser
	)
	if r.Type() != TypeSample || !l.has(FieldStackUser) || l.Fields&^known != 0 {
		return append(dst, r...), nil, nil
	}
	c := r.body()
	c.Skip(l.size(words))
	c.Skip(8 * min(l.read(&c, FieldCallchain), c.Len()))
	if abi := l.read(&c, FieldRegsUser); abi != 0 {
		c.Skip(8 * uint64(bits.OnesCount64(l.RegsMask)))
	}
	head := r[:uint64(len(r))-c.Len()]
	stack = c.Bytes(c.U64())
	used := c.U64()
	if c.Err() != nil || len(stack) == 0 {
		return append(dst, r...), nil, nil
	}
	if used < uint64(len(stack)) { // some room stays, which is what tells a copy that was cut short from a full one
		stack = stack[:min(used&^7+8, uint64(len(stack)))]
	}
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(append(slices.Grow(dst, len(r)), head...), uint64(len(stack)))
	hole = dst[len(dst) : len(dst)+len(stack)]
	dst = binary.LittleEndian.AppendUint64(dst[:len(dst)+len(stack)], used)
	binary.LittleEndian.PutUint16(dst[start+6:], uint16(len(dst)-start))
	return dst, hole, stack
}
