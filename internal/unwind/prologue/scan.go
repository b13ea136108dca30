package prologue

import (
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/addr"
)

// scanReach is how far a jump or a call is looked for, either way.
const scanReach = 2 << 20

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

// scan searches the bytes around target for x86's jumps and calls with a 32-bit distance.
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
	for i := 2; i+4 <= len(bytes); i++ {
		if int32(binary.LittleEndian.Uint32(bytes[i:])) != int32(target-from)-int32(i+4) {
			continue
		}
		switch at := from + addr.File(i); {
		case bytes[i-1] == 0xe8:
			found.called = true
		case bytes[i-1] == 0xe9:
			found.jumps = append(found.jumps, at-1)
		case bytes[i-2] == 0x0f && bytes[i-1]&0xf0 == 0x80:
			found.jumps = append(found.jumps, at-2)
		}
	}
	return found
}
