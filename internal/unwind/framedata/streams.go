package framedata

import (
	"cmp"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// The sizes of FRAMEDATA in cvinfo.h and of FPO_DATA in winnt.h.
const (
	frameDataSize = 32
	fpoSize       = 16
)

// FromPDB reads a PDB's two streams. program returns a string of its table of names.
// With an error, it has the records that are whole.
func FromPDB(frameData, fpo []byte, program func(offset uint32) string) ([]Record, error) {
	records := make([]Record, 0, len(frameData)/frameDataSize+len(fpo)/fpoSize)
	programs := map[uint32]string{}
	c := cursor.New("frame data", frameData)
	for c.Len() > 0 {
		r := Record{Kind: FrameData, Start: addr.Rel(c.U32()), Size: c.U32(), Locals: c.U32(), Params: c.U32(), MaxStack: c.U32()}
		offset := c.U32()
		r.Prologue, r.SavedRegs = uint32(c.U16()), uint32(c.U16())
		if c.U32(); c.Err() != nil {
			break
		}
		if _, ok := programs[offset]; !ok {
			programs[offset] = program(offset)
		}
		r.Program = programs[offset]
		records = append(records, r)
	}
	old := cursor.New("FPO data", fpo)
	for old.Len() > 0 {
		r := Record{Start: addr.Rel(old.U32()), Size: old.U32(), Locals: old.U32() * word, Params: uint32(old.U16()) * word}
		bits := uint32(old.U16())
		r.Prologue, r.SavedRegs, r.UsesEBP, r.Kind = bits&0xff, bits>>8&7*word, bits>>12&1 != 0, Kind(bits>>14)
		if old.Err() == nil && (r.Kind == FPO || r.Kind == Standard) { // the others are the kernel's traps and tasks
			records = append(records, r)
		}
	}
	return records, cmp.Or(c.Err(), old.Err())
}
