// Package addr gives each address space a type, so that mixing two of them fails to compile.
package addr

import "strconv"

// Runtime is where code or data sits in the observed process.
type Runtime uint64

// File is an address as a binary's symbols and debug information state it.
type File uint64

// Rel is a distance from a module's image base. It is the same in every run.
type Rel uint32

// Offset is a position in a file on disk.
type Offset uint64

func (a Runtime) String() string { return hex(uint64(a)) }
func (a File) String() string    { return hex(uint64(a)) }
func (a Rel) String() string     { return hex(uint64(a)) }
func (o Offset) String() string  { return hex(uint64(o)) }

// Rel places a in an image loaded at base, or reports false if it cannot be in one.
func (a Runtime) Rel(base Runtime) (Rel, bool) { return distance(uint64(a), uint64(base)) }

// Rel places a in an image linked at base, or reports false if it cannot be in one.
func (a File) Rel(base File) (Rel, bool) { return distance(uint64(a), uint64(base)) }

// File returns the address that a has in an image linked at base.
func (a Rel) File(base File) File { return base + File(a) }

// Runtime returns the address that a has in an image loaded at base.
func (a Rel) Runtime(base Runtime) Runtime { return base + Runtime(a) }

func distance(a, base uint64) (Rel, bool) {
	d := a - base
	if d>>32 != 0 {
		return 0, false
	}
	return Rel(d), true
}

func hex(v uint64) string { return "0x" + strconv.FormatUint(v, 16) }
