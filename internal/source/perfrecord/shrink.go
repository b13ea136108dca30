package perfrecord

import (
	"encoding/binary"
	"math/bits"
)

// AppendShrunk appends r to dst. A sample loses the room that its copy of the stack
// left unused, and decodes as before. It is never longer than r.
func (l *Layout) AppendShrunk(dst []byte, r Record) []byte {
	const (
		words = FieldIdentifier | FieldIP | FieldTID | FieldTime | FieldAddr | FieldID | FieldStreamID | FieldCPU | FieldPeriod
		known = words | FieldCallchain | FieldRegsUser | FieldStackUser
	)
	if r.Type() != TypeSample || !l.has(FieldStackUser) || l.Fields&^known != 0 {
		return append(dst, r...)
	}
	c := r.body()
	c.Skip(l.size(words))
	c.Skip(8 * min(l.read(&c, FieldCallchain), c.Len()))
	if abi := l.read(&c, FieldRegsUser); abi != 0 {
		c.Skip(8 * uint64(bits.OnesCount64(l.RegsMask)))
	}
	head := r[:uint64(len(r))-c.Len()]
	stack := c.Bytes(c.U64())
	used := c.U64()
	// Some room stays, which is what tells a copy that was cut short from a full one.
	room := used&^7 + 8
	if c.Err() != nil || used >= uint64(len(stack)) || room >= uint64(len(stack)) {
		return append(dst, r...)
	}
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(append(dst, head...), room)
	dst = binary.LittleEndian.AppendUint64(append(dst, stack[:room]...), used)
	binary.LittleEndian.PutUint16(dst[start+6:], uint16(len(dst)-start))
	return dst
}
