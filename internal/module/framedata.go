package module

import (
	"cmp"
	"slices"
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind/framedata"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// frameData returns the table of 32-bit Windows code, from the PDB or else from a symbol file, or nil.
func (m *Module) frameData() rule.Table {
	if m.File.Arch != arch.I386 || m.File.Kind == object.ELF && !m.File.IsStandIn() {
		return nil
	}
	var records []framedata.Record
	var damage error
	if streams := m.pdbStreams(); streams != nil {
		records, damage = frameRecords(streams)
	} else if sym := m.unwindingSymbolFile(); sym != nil {
		records, damage = sym.FrameRecords()
	}
	if len(records) == 0 && damage == nil {
		return nil
	}
	return framedata.New(records, damage, m.File.Base, insn.Text{Arch: arch.I386, BytesAt: m.File.BytesAt})
}

func (m *Module) pdbStreams() *object.PDBStreams {
	if m.File.Kind == object.PDB {
		return m.File.PDBStreams()
	}
	if debug := m.unwindingDebugFile(); debug != nil {
		return debug.PDBStreams()
	}
	return nil
}

func frameRecords(streams *object.PDBStreams) ([]framedata.Record, error) {
	frameData, frameDataErr := streams.FrameData.Bytes()
	fpo, fpoErr := streams.FPO.Bytes()
	records, err := framedata.FromPDB(frameData, fpo, streams.String)
	if len(streams.Moved) > 0 {
		records = moved(records, slices.Collect(streams.Moved.Blocks()))
	}
	return records, cmp.Or(frameDataErr, fpoErr, err)
}

// moved cuts records up as their code was, when it was rearranged after linking.
func moved(records []framedata.Record, blocks []object.Block) (pieces []framedata.Record) {
	const maxNesting = 16 // how often one block is taken on average, at most
	limit := len(records) + maxNesting*len(blocks)
	for _, r := range records {
		end := uint64(r.Start) + uint64(r.Size)
		first := len(pieces)
		for _, b := range blocks[sort.Search(len(blocks), func(i int) bool { return blocks[i].End > r.Start }):] {
			if limit--; uint64(b.Start) >= end || limit < -len(records) {
				break
			}
			start := max(b.Start, r.Start)
			if b.To == 0 || b.End <= start {
				continue
			}
			piece := r
			piece.Start, piece.Size = b.To+start-b.Start, uint32(min(uint64(b.End), end)-uint64(start))
			piece.Prologue -= min(piece.Prologue, uint32(start-r.Start))
			if last := len(pieces) - 1; last >= first && pieces[last].Start+addr.Rel(pieces[last].Size) == piece.Start {
				pieces[last].Size += piece.Size
			} else {
				pieces = append(pieces, piece)
			}
		}
	}
	return pieces
}
