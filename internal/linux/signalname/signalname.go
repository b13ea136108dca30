// Package signalname puts the signals of Linux into words, for the readers of crash dumps.
package signalname

import "fmt"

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

// Signal is what stopped a thread.
type Signal struct {
	Number   int
	Detailed bool   // the rest is known
	Code     int    // si_code
	Address  uint64 // of a fault
	Sender   int
}

// String is empty for a signal that ends no process.
func (s Signal) String() string {
	const sigstop, byKill, byTkill = 19, 0, -6
	name, known := signalNames[s.Number]
	switch reasons := faults[name]; {
	case s.Number == 0 || s.Number == sigstop: // a debugger's own
		return ""
	case !known:
		return fmt.Sprintf("signal %d", s.Number)
	case s.Detailed && (s.Code == byKill || s.Code == byTkill) && s.Sender > 0:
		return fmt.Sprintf("%s, sent by process %d", name, s.Sender)
	case s.Detailed && s.Code > 0 && s.Code <= len(reasons):
		return fmt.Sprintf("%s: %s at %#x", name, reasons[s.Code-1], s.Address)
	}
	return name
}
