package locate

import (
	"cmp"
	"encoding/hex"
	"errors"
	"path"
	"strings"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
)

// Build is what a profile, a dump or a request tells of a module. It needs a name and either half of the ID.
type Build struct {
	Name, DebugName string // plain file names; on Windows, DebugName is the PDB's
	// Path and DebugPath are where those files were, in any system's spelling. They are only places to look.
	Path, DebugPath string
	ID              object.ID
	Arch            arch.Arch // Unknown fits any
	// Near lists paths that are likely to hold the binary, by what the caller knows. They are tried first.
	Near []string
	// Recorded says that the build ID may be as perf states it, so that Near may hold the file under a shorter or longer one.
	Recorded bool
	// NamesOnly says that the code is not needed, so a binary is downloaded only as a last resort.
	NamesOnly bool
}

// Clean fills in the names that follow from others, and checks the ID.
func (b Build) Clean() (_ Build, err error) {
	b.Name, b.DebugName = cmp.Or(b.Name, BaseName(b.Path)), cmp.Or(b.DebugName, BaseName(b.DebugPath))
	b.Name, b.DebugName = cmp.Or(b.Name, b.DebugName), cmp.Or(b.DebugName, b.Name)
	if b.ID.Code != "" && strings.Trim(b.ID.Debug, "0") == "" { // how some tools spell the lack of one
		b.ID.Debug = ""
	}
	b.ID, err = cleanID(b.ID)
	return b, err
}

// Kind tells the system of a clean Build by the form of its IDs, or failing that of its names.
func (b Build) Kind() object.Kind {
	buildID, _ := hex.DecodeString(b.ID.Code)
	switch {
	case len(buildID) > 0 && object.IDFromBuildID(buildID).Debug == b.ID.Debug:
		return object.ELF
	case strings.EqualFold(b.ID.Code+"0", b.ID.Debug), path.Ext(b.Name) == ".dylib", strings.HasPrefix(b.Path, "/System/Library/"):
		return object.MachO
	case isWindowsName(b.Name), isWindowsName(b.DebugName), isPECodeID(b.ID.Code):
		return object.PE
	}
	return object.ELF
}

// binaryNames lists what the binary may be called. The Firefox Profiler asks by the PDB's name alone.
func (b Build) binaryNames() []string {
	if !isPDBName(b.Name) {
		return []string{b.Name}
	}
	stem := b.Name[:len(b.Name)-len(".pdb")]
	return []string{stem + ".exe", stem + ".dll", stem + ".sys", stem + ".pyd", stem}
}

// Module looks for a build's binary, and failing that for its debug file.
func (f *Finder) Module(b Build) (search Search) {
	f = f.orZero()
	b, err := b.Clean()
	if err != nil {
		return Search{Attempts: []Attempt{{b.Name, err}}}
	}
	anyFile := criterion{b.ID, func(file *object.File) error { return cmp.Or(checkArch(file, b.Arch), checkID(file, b.ID)) }}
	binaryOnly := criterion{b.ID, func(file *object.File) error { return cmp.Or(anyFile.check(file), checkCode(file)) }}
	var near Search
	near.try(b.Near, criterion{b.ID, func(file *object.File) error { return cmp.Or(b.Check(file), checkCode(file)) }})
	if near.File != nil {
		return near
	}
	paths, kind := f.modulePlaces(b), b.Kind()

	var binary Search
	if binary.try(paths, binaryOnly); binary.File != nil {
		return Search{File: binary.File, Attempts: []Attempt{{Path: binary.File.Path}}}
	}
	findBinary := func() {
		if kind == object.PE && !isPDBName(b.Name) {
			f.fromStores(&search, b.Name, peCodeID(b.ID.Code), binaryOnly)
		} else if kind == object.ELF && !b.NamesOnly {
			f.fromDebuginfod(&search, executable, binaryOnly)
		}
	}
	if !b.NamesOnly {
		findBinary()
	}
	search.try(paths, anyFile)
	if kind == object.ELF {
		f.fromDebuginfod(&search, debuginfo, anyFile)
	} else if isPDBName(b.DebugName) {
		f.fromStores(&search, b.DebugName, b.ID.Debug, anyFile)
	}
	if b.NamesOnly {
		findBinary() // for its exports
	}
	search.Attempts = append(near.Attempts, search.Attempts...)
	return search
}

// modulePlaces lists the files on this machine that may be a build's binary or debug file.
func (f *Finder) modulePlaces(b Build) (paths []string) {
	paths = f.onThisMachine(b.DebugPath)
	for _, binary := range f.onThisMachine(b.Path) {
		paths = append(append(paths, binary), existing(dSYMPlaces(binary))...)
		if isPDBName(b.DebugName) && isPlainName(b.DebugName) {
			paths = append(paths, beside(binary, b.DebugName))
		}
	}
	names := withDebugSuffixes(b.DebugName)
	for _, name := range b.binaryNames() {
		names = append(names, withDebugSuffixes(name)...)
	}
	for _, folder := range f.Folders {
		paths = append(paths, folder.places(b.ID, unique(names))...)
	}
	if b.Kind() == object.ELF {
		for _, root := range f.debugDirs() {
			paths = append(paths, inBuildIDTree(root, b.ID)...)
		}
	}
	return paths
}

// cleanID returns an ID from outside in one letter case. Only hex digits may become part of a path or URL.
func cleanID(id object.ID) (object.ID, error) {
	const fewestDigits, mostDigits, mostCodeDigits = 33, 40, 128
	id = object.ID{Debug: strings.ToUpper(id.Debug), Code: strings.ToLower(id.Code)}
	if len(id.Code) > mostCodeDigits || !isHex(id.Code) {
		id.Code = ""
	}
	if id.Debug == "" && id.Code != "" {
		return id, nil
	}
	if n := len(id.Debug); n < fewestDigits || n > mostDigits || !isHex(id.Debug) {
		return id, errors.New("its debug ID is not 33 to 40 hexadecimal digits")
	}
	return id, nil
}

// A PE file's code ID is its time stamp and then its size, which has no leading zeros.
const timeStampDigits = 8

func isPECodeID(code string) bool {
	return len(code) > timeStampDigits && len(code) <= 2*timeStampDigits
}

// peCodeID spells a code ID as symbol stores do, or returns "" if it is none of a PE file.
func peCodeID(code string) string {
	if !isPECodeID(code) {
		return ""
	}
	return strings.ToUpper(code[:timeStampDigits]) + strings.ToLower(code[timeStampDigits:])
}
