package coredump

import (
	"fmt"

	"github.com/skink-profiler/skink/internal/cursor"
)

// Linux numbers signals alike on all four architectures, but the host may not.
var signalNames = map[int]string{
	1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE",
	9: "SIGKILL", 10: "SIGUSR1", 11: "SIGSEGV", 12: "SIGUSR2", 13: "SIGPIPE", 14: "SIGALRM", 15: "SIGTERM",
	24: "SIGXCPU", 25: "SIGXFSZ", 31: "SIGSYS",
}

// faults explains si_code, from 1 up, for the signals that come with an address.
var faults = map[string][]string{
	"SIGSEGV": {"nothing is mapped", "access is not allowed"},
	"SIGBUS":  {"misaligned access", "no page backs the memory", "hardware error"},
	"SIGFPE":  {"integer division by zero", "integer overflow", "floating-point division by zero"},
	"SIGILL":  {"illegal opcode", "illegal operand"},
}

// signal is what stopped the first thread.
type signal struct {
	number   int
	detailed bool // the rest is known
	code     int
	address  uint64 // of a fault
	sender   int
}

// read reads a siginfo_t.
func (s *signal) read(note *cursor.Cursor, word int) {
	number := int(note.U32())
	note.Skip(4) // si_errno
	code := int(int32(note.U32()))
	note.Align(uint64(word))
	if union := note.Uint(word); note.Err() == nil {
		*s = signal{number: number, detailed: true, code: code, address: union, sender: int(int32(union))}
	}
}

func (s signal) String() string {
	const sigstop, byKill, byTkill = 19, 0, -6
	name, known := signalNames[s.number]
	switch reasons := faults[name]; {
	case s.number == 0 || s.number == sigstop: // a debugger's own
		return ""
	case !known:
		return fmt.Sprintf("signal %d", s.number)
	case s.detailed && (s.code == byKill || s.code == byTkill) && s.sender > 0:
		return fmt.Sprintf("%s, sent by process %d", name, s.sender)
	case s.detailed && s.code > 0 && s.code <= len(reasons):
		return fmt.Sprintf("%s: %s at %#x", name, reasons[s.code-1], s.address)
	}
	return name
}
