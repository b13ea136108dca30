package object

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// From <mach-o/stab.h>.
const (
	nFun = 0x24
	nOSO = 0x66
)

// DebugMap is what Apple's linkers write in place of DWARF: which object file has that of each function.
type DebugMap struct {
	Functions []MappedFunction
	file      *machoFile
}

// MappedFunction is a function in a DebugMap.
type MappedFunction struct {
	Addr   addr.File
	Size   uint32
	Object uint32 // for DebugMap.Object
	name   uint32
}

// MappedObject is an object file in a DebugMap.
type MappedObject struct {
	Path   string
	Member string // if Path is an archive
	Time   int64  // of its last change, in Unix seconds; 0 from a reproducible build
}

func (o MappedObject) String() string {
	if o.Member == "" {
		return o.Path
	}
	return o.Path + "(" + o.Member + ")"
}

// HasDebugMap reports whether DebugMap has any object file.
func (f *File) HasDebugMap() bool {
	if m, ok := f.format.(*machoFile); ok {
		for i := range m.nlistCount() {
			if m.nlist(i).kind == nOSO {
				return true
			}
		}
	}
	return false
}

// DebugMap reads the stabs in a Mach-O file's symbol table.
func (f *File) DebugMap() DebugMap {
	m, ok := f.format.(*machoFile)
	if !ok {
		return DebugMap{}
	}
	d := DebugMap{file: m}
	var open MappedFunction
	hasObject := false
	for i := range m.nlistCount() {
		switch n := m.nlist(i); {
		case n.kind == nOSO:
			open, hasObject = MappedFunction{Object: i}, true
		case n.kind != nFun || !hasObject:
		case n.section != 0: // the first of a pair has the name and the address
			open.Addr, open.name = addr.File(n.value), n.name
		case open.name != 0: // the second has the size
			open.Size = uint32(n.value)
			d.Functions, open.name = append(d.Functions, open), 0
		}
	}
	return d
}

// Name returns what a function is called in its object file's symbol table.
func (d DebugMap) Name(f MappedFunction) string { return sourceName(d.file.text(nlist{name: f.name})) }

// Object returns the object file that a MappedFunction refers to.
func (d DebugMap) Object(index uint32) MappedObject {
	n := d.file.nlist(index)
	o := MappedObject{Path: string(d.file.text(n)), Time: int64(n.value)}
	if rest, ok := strings.CutSuffix(o.Path, ")"); ok {
		// Folders and members may have parentheses of their own.
		at := strings.LastIndex(rest, ".a(") + len(".a")
		if at < len(".a") {
			at = strings.LastIndexByte(rest, '(') // a static framework has no suffix
		}
		if at > 0 {
			o.Path, o.Member = rest[:at], rest[at+1:]
		}
	}
	return o
}
