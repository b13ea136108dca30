package event

import (
	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
)

// UnknownFile is the Path of code that came from a file of which a Dump has no record.
const UnknownFile = "[unknown file]"

// Dump is a whole process at one instant, as a crash left it.
type Dump struct {
	PID     int
	Arch    arch.Arch
	Command string
	Cause   string         // what ended the process; empty if nothing did
	Threads []DumpedThread // the one that crashed comes first
	Code    []Map          // sorted and disjoint
	// Read fills as much of buf as the dump holds from a on, and returns how much that was.
	Read func(a addr.Runtime, buf []byte) int
	// Image returns the file behind m as it was in memory, or nil if the dump does not hold its code.
	Image func(m *Map) []byte
	Cut   bool     // the end of the dump is lost
	Gaps  []string // what is missing or damaged, a sentence each
}

// DumpedThread is a thread of a Dump.
type DumpedThread struct {
	TID  int
	Name string
	Regs arch.Regs
}
