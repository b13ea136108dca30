package object

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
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

// GUIDDigits is the length of a debug ID without its age.
const GUIDDigits = 32

// OtherBuildError reports that a file is not of the build that was wanted.
type OtherBuildError struct {
	File      string // for the message; may be empty
	Part      string // of the identity, such as "build ID"
	Has, Want string
}

func (e *OtherBuildError) Error() string {
	other := "build"
	if e.Part == "age" {
		other = "link of the same program"
	}
	return fmt.Sprintf("%s is from another %s: its %s is %s, not %s", cmp.Or(e.File, "it"), other, e.Part, cmp.Or(e.Has, "missing"), e.Want)
}

// Check returns an *OtherBuildError unless a file of that kind, whose ID is has, is of this build.
// It compares the half of the ID that tells the most, in either letter case. No ID fits the zero ID.
func (id ID) Check(has ID, kind Kind) error {
	switch {
	case kind == PDB:
		return checkPDB(has.Debug, id.Debug)
	case id.Code == "", kind == PE && has.Debug != "" && id.Debug != "": // stripping changes a PE file's code ID
		return compare("debug ID", has.Debug, id.Debug)
	case kind == Described && id.Debug != "":
		// A symbol file need not state its code ID, but the debug ID holds only 16 bytes of a build ID.
		if len(id.Code) > GUIDDigits && len(has.Code) == len(id.Code) {
			return cmp.Or(compare("debug ID", has.Debug, id.Debug), compare("build ID", has.Code, id.Code))
		}
		return compare("debug ID", has.Debug, id.Debug)
	case kind == MachO:
		return compare("UUID", has.Code, strings.ToUpper(id.Code))
	case kind != ELF:
		return compare("code ID", has.Code, id.Code)
	}
	return compare("build ID", has.Code, id.Code)
}

// Restored returns has if id is what perf makes of it, which cuts or pads a build ID to 20 bytes. Otherwise it returns id.
func (id ID) Restored(has ID) ID {
	const perfDigits = 40
	if has.Code != "" && strings.EqualFold((has.Code + strings.Repeat("0", perfDigits))[:perfDigits], id.Code) {
		return has
	}
	return id
}

// checkPDB tells the two ways in which debug IDs differ: each full link makes a GUID, and each incremental one adds to the age.
func checkPDB(has, want string) error {
	if len(has) <= GUIDDigits || len(want) <= GUIDDigits {
		return errors.New("there is no GUID to check it by; the binary has that")
	}
	age := func(id string) string {
		n, _ := strconv.ParseUint(id[GUIDDigits:], 16, 64)
		return fmt.Sprint(n)
	}
	return cmp.Or(compare("GUID", has[:GUIDDigits], want[:GUIDDigits]), compare("age", age(has), age(want)))
}

func compare(part, has, want string) error {
	if has == "" || !strings.EqualFold(has, want) {
		return &OtherBuildError{Part: part, Has: has, Want: want}
	}
	return nil
}

// Naming makes an *OtherBuildError speak of the file at path. It returns err.
func Naming(path string, err error) error {
	if other, ok := errors.AsType[*OtherBuildError](err); ok {
		other.File = path
	}
	return err
}
