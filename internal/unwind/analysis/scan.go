package analysis

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
)

const (
	// scanReach is how far a jump or a call is looked for, either way.
	scanReach = 2 << 20
	// The jumps and calls in x86 code are listed a stretch at a time. A list is a fraction of its stretch's size.
	stretchSize  = 1 << 19
	maxStretches = 32
)

// references are the instructions that lead to an address from afar.
type references struct {
	jumps  []addr.File
	called bool
}

func (z *analyzer) referencesTo(target addr.File) references {
	found, ok := z.scanned[target]
	if !ok {
		found = z.scan(target)
		z.scanned[target] = found
	}
	return found
}

// scan searches the bytes around target for jumps and calls.
func (z *analyzer) scan(target addr.File) (found references) {
	// Each segment runs to its own end, so the start of target's is where the lengths stop fitting.
	rest, from := len(z.BytesAt(target)), target
	for step := addr.File(scanReach / 2); step > 0; step /= 2 {
		if len(z.BytesAt(from-step)) == rest+int(target-from+step) {
			from -= step
		}
	}
	bytes := z.BytesAt(from)
	bytes = bytes[:min(len(bytes), int(target-from)+scanReach)]
	if z.linked {
		return z.scanA64(bytes, from, target)
	}
	// Listing takes several times as long as a scan, and most parts of a module need few of those.
	const scansBeforeListing = 8
	if z.scansNear[target/scanReach]++; z.scansNear[target/scanReach] <= scansBeforeListing {
		for i := 0; i+5 <= len(bytes); i++ {
			if int32(binary.LittleEndian.Uint32(bytes[i+1:])) == int32(target-from)-int32(i+5) {
				found.add(bytes, from, i)
			}
		}
		return found
	}
	for at := range z.listedLeadingTo(target, from, from+addr.File(len(bytes))) {
		found.add(bytes, from, int(at-from))
	}
	return found
}

// add takes in the x86 instruction whose opcode ends at an index, if it is a jump or a call with a 32-bit distance.
func (r *references) add(bytes []byte, from addr.File, i int) {
	switch at := from + addr.File(i); {
	case bytes[i] == 0xe8:
		r.called = true
	case bytes[i] == 0xe9:
		r.jumps = append(r.jumps, at)
	case i > 0 && bytes[i-1] == 0x0f && bytes[i]&0xf0 == 0x80:
		r.jumps = append(r.jumps, at-1)
	}
}

// lead is the last byte of an opcode and where the distance after it points, both from the start of a stretch.
type lead struct{ to, at int32 }

// listedLeadingTo yields the last bytes of the opcodes in a range of one segment that may lead to target.
func (z *analyzer) listedLeadingTo(target, from, to addr.File) iter.Seq[addr.File] {
	return func(yield func(addr.File) bool) {
		for next := from; next-from < to-from; next = next&^(stretchSize-1) + stretchSize {
			start := next &^ (stretchSize - 1)
			if len(z.BytesAt(start)) != len(z.BytesAt(next))+int(next-start) {
				start = next // of the segment
			}
			leads := z.leadsFrom(start)
			i, _ := slices.BinarySearchFunc(leads, int32(target-start), func(l lead, to int32) int { return cmp.Compare(l.to, to) })
			for ; i < len(leads) && leads[i].to == int32(target-start); i++ {
				if at := start + addr.File(leads[i].at); at-from < to-from && !yield(at) {
					return
				}
			}
		}
	}
}

// leadsFrom lists the rest of a stretch, by target.
func (z *analyzer) leadsFrom(start addr.File) []lead {
	leads, ok := z.stretches[start]
	if ok {
		return leads
	}
	bytes := z.BytesAt(start)
	for i := range min(len(bytes)-4, int(stretchSize-start%stretchSize)) {
		if op := bytes[i]; op&0xfe == 0xe8 || op&0xf0 == 0x80 && (i == 0 || bytes[i-1] == 0x0f) {
			if distance := int32(binary.LittleEndian.Uint32(bytes[i+1:])); -scanReach-5 <= distance && distance <= scanReach {
				leads = append(leads, lead{int32(i+5) + distance, int32(i)})
			}
		}
	}
	slices.SortFunc(leads, func(a, b lead) int { return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.at, b.at)) })
	if z.stretches == nil || len(z.stretches) == maxStretches {
		z.stretches = map[addr.File][]lead{}
	}
	z.stretches[start] = leads
	return leads
}
