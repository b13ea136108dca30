package object

import (
	"debug/pe"
	"encoding/hex"
	"fmt"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// PECodeID spells the identity of a PE file as symbol stores do.
func PECodeID(timestamp, imageSize uint32) string { return fmt.Sprintf("%08X%x", timestamp, imageSize) }

// IDFromCodeView reads the record by which a PE file, or a minidump's module, names its PDB.
// The ID has no Code. The path is empty for a MinGW build ID, which names no PDB.
func IDFromCodeView(record []byte) (id ID, pdbPath string, ok bool) {
	c := cursor.New("CodeView record", record)
	switch string(c.Bytes(4)) {
	case "RSDS":
		id.Debug = fmt.Sprintf("%08X%04X%04X%X%X", c.U32(), c.U16(), c.U16(), c.Bytes(8), c.U32())
	case "NB10":
		c.Skip(4) // an offset, always zero
		id.Debug = fmt.Sprintf("%08X%X", c.U32(), c.U32())
	default:
		return ID{}, "", false
	}
	if c.Err() != nil {
		return ID{}, "", false
	}
	return id, string(cutName(c)), true
}

// findCodeView searches the debug directory.
func (p *peFile) findCodeView() []byte {
	const entrySize, codeView = 28, 2
	for c := cursor.New("debug directory", p.directory(pe.IMAGE_DIRECTORY_ENTRY_DEBUG)); c.Len() >= entrySize; {
		c.Skip(12) // flags, time stamp, version
		kind, size, at, offset := c.U32(), uint64(c.U32()), addr.Rel(c.U32()), uint64(c.U32())
		if kind != codeView {
			continue
		}
		// Tools that move sections do not all correct the offset, and old linkers leave the record unmapped.
		for _, record := range [][]byte{p.table(at, size), p.clip(offset, size)} {
			if magic := string(record[:min(len(record), 4)]); magic == "RSDS" || magic == "NB10" {
				return record
			}
		}
	}
	return nil
}

func (p *peFile) id(*File) ID {
	id, _, _ := IDFromCodeView(p.codeView)
	id.Code = PECodeID(p.timestamp, p.imageSize)
	return id
}

// buildID returns the GUID with its bytes in the order in which GNU tools show them.
func (p *peFile) buildID() []byte {
	if id := p.id(p.File).Debug; len(id) > GUIDDigits {
		guid, _ := hex.DecodeString(id[:GUIDDigits])
		return guid
	}
	return nil
}

// PDBPath returns where a PE file's linker wrote the PDB, or "". It is a path of another machine, and not to be trusted.
func (f *File) PDBPath() (path string) {
	if p, ok := f.format.(*peFile); ok {
		_, path, _ = IDFromCodeView(p.codeView)
	}
	return path
}
