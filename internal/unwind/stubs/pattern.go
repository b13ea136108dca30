package stubs

import (
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

const anyByte = -1

// pattern is a run of instructions.
type pattern struct {
	bytes  []int16
	starts []addr.File // of its instructions
}

// compile takes instructions in hex, with ?? for any byte.
func compile(instructions ...string) pattern {
	var p pattern
	for _, in := range instructions {
		p.starts = append(p.starts, addr.File(len(p.bytes)))
		for field := range strings.FieldsSeq(in) {
			b, err := strconv.ParseInt(field, 16, 16)
			if err != nil {
				b = anyByte
			}
			p.bytes = append(p.bytes, int16(b))
		}
	}
	return p
}

func (p *pattern) matches(code []byte) bool {
	if len(code) < len(p.bytes) {
		return false
	}
	for i, b := range p.bytes {
		if b != anyByte && byte(b) != code[i] {
			return false
		}
	}
	return true
}

// locate returns which of the pattern's instructions is at a, if the pattern is there and starts aligned.
func (p *pattern) locate(t insn.Text, a, align addr.File) (index int, ok bool) {
	for i, offset := range p.starts {
		if start := a - offset; start%align == 0 && p.matches(t.BytesAt(start)) {
			return i, true
		}
	}
	return 0, false
}
