package insn

import "github.com/skink-profiler/skink/internal/base/addr"

const visitedBlock = 512

// visited is a set of addresses, which is quick while they lie close together. The zero value is empty.
type visited struct {
	count  int
	block  addr.File // the number of the one that bits is for
	bits   [visitedBlock / 64]uint64
	others map[addr.File][visitedBlock / 64]uint64
}

// add reports whether a is new.
func (v *visited) add(a addr.File) bool {
	if block := a / visitedBlock; block != v.block {
		if v.count > 0 {
			if v.others == nil {
				v.others = map[addr.File][visitedBlock / 64]uint64{}
			}
			v.others[v.block] = v.bits
		}
		v.block, v.bits = block, v.others[block]
	}
	word, bit := &v.bits[a%visitedBlock/64], uint64(1)<<(a%64)
	if *word&bit != 0 {
		return false
	}
	*word |= bit
	v.count++
	return true
}
