package object

import (
	"encoding/hex"
	"slices"
	"strings"
)

// ID tells one build of a module from every other.
type ID struct {
	Debug string // as Breakpad spells it: 32 upper-case hex digits and an age; empty if there is nothing to derive it from
	// Code is ELF's whole build ID in lower-case hex, Mach-O's UUID in upper-case hex, or PE's time stamp
	// and image size as symbol stores spell them. It is empty if there is none.
	Code string
}

// ID computes the file's identity. The recorder and the symbolicator both
// come here, so they cannot disagree.
func (f *File) ID() ID { return f.format.id(f) }

func (e *elfFile) id(f *File) ID {
	if id := e.buildID(); id != nil {
		return IDFromBuildID(id)
	}
	return f.idFromText()
}

// idFromText is the identity of a file that states none.
func (f *File) idFromText() ID {
	// The section must be the one named .text: mold puts .plt first.
	text, err := f.Section(".text").Data()
	if err != nil || len(text) == 0 {
		return ID{}
	}
	const hashedBytes = 4096
	var hash [16]byte
	for i, b := range text[:min(len(text), hashedBytes)] {
		hash[i%len(hash)] ^= b
	}
	return ID{Debug: debugID(hash[:])}
}

// IDFromBuildID returns the identity of the ELF file with that GNU build ID.
func IDFromBuildID(buildID []byte) ID {
	return ID{Debug: debugID(buildID), Code: hex.EncodeToString(buildID)}
}

// debugID spells the first 16 bytes as a little-endian GUID of age 0.
func debugID(b []byte) string {
	var guid [16]byte
	copy(guid[:], b)
	slices.Reverse(guid[0:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return strings.ToUpper(hex.EncodeToString(guid[:])) + "0"
}
