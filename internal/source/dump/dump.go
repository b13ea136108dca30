// Package dump is what a core file or a minidump says of a process. The packages below it read them.
package dump

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/source/event"
)

// UnknownFile is the Path of code that came from a file of which a dump has no record.
const UnknownFile = "[unknown file]"

// Process is a whole process at one instant, as a crash left it.
type Process struct {
	PID     int
	Arch    arch.Arch
	Command string
	Cause   string      // what ended the process; empty if nothing did
	Threads []Thread    // the one that crashed comes first
	Code    []event.Map // sorted and disjoint
	Files   []event.Map // all of a core's mappings of files, code or not, by address
	// Holds searches the process's memory. It is set only if its addresses were not randomised.
	Holds func(text []byte) bool
	// Read fills as much of buf as the dump holds from a on, and returns how much that was.
	Read func(a addr.Runtime, buf []byte) int
	// Image returns the file behind m as it was in memory, or nil if the dump does not hold its code.
	Image func(m *event.Map) []byte
	Cut   bool     // the end of the dump is lost
	Gaps  []string // what is missing or damaged, a sentence each

	// The rest is set by a dump that lists modules by their IDs, where a core lists mapped files.
	// Then the Offset of a Map within a module is its distance from that module's Base.
	System  System
	Modules []Module // by address
	// OnlyModules is set if Code is just the modules' ranges: it leaves out generated code.
	OnlyModules bool
	AddressBits int // above these, a return address holds a signature; zero if that is not known
}

// System is an operating system.
type System struct {
	Family  arch.System
	Release string // as in "Windows 10.0.19045"
}

// Module is a program or library of a dump.
type Module struct {
	Path, DebugPath string // in the system's own spelling; DebugPath is a PDB's
	DebugID, CodeID string // as in object.ID; either may be empty
	Base, End       addr.Runtime
	IsProgram       bool
}

// Thread is a thread of a dump.
type Thread struct {
	TID  int
	Name string
	Regs arch.Regs
	// NoRegs says why Regs are missing, if they are.
	NoRegs string
	// Strayed is set if the thread is known to have jumped to an address with no code.
	Strayed bool
	// Unstopped is set if the thread was free to run between the reading of its registers and of its stack.
	Unstopped bool
}
