package minidump

import (
	"cmp"
	"fmt"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/linux/signalname"
)

// exception is a MINIDUMP_EXCEPTION_STREAM. On Linux, code, flags and address are the signal,
// its si_code and its si_addr; on a Mac, Mach's exception, code and subcode.
type exception struct {
	thread      int
	code, flags uint32
	address     uint64
	parameters  []uint64
	context     location
}

const (
	accessViolation, inPageError, fastFail = 0xc0000005, 0xc0000006, 0xc0000409
	machBadAccess, machSoftware            = 1, 5
	sigsegv                                = 11
)

// These codes mark a dump of a process that had not crashed: Breakpad's for Linux, and Crashpad's for Windows and Macs.
var requests = map[uint32]bool{0: true, 0xffffffff: true, 0x0517a7ed: true, 0x43507378: true}

var windowsExceptions = map[uint32]string{
	0x40000015:      "STATUS_FATAL_APP_EXIT",
	0x80000001:      "EXCEPTION_GUARD_PAGE",
	0x80000002:      "EXCEPTION_DATATYPE_MISALIGNMENT",
	0x80000003:      "EXCEPTION_BREAKPOINT",
	0x80000004:      "EXCEPTION_SINGLE_STEP",
	accessViolation: "EXCEPTION_ACCESS_VIOLATION",
	inPageError:     "EXCEPTION_IN_PAGE_ERROR",
	0xc0000008:      "EXCEPTION_INVALID_HANDLE",
	0xc000000d:      "STATUS_INVALID_PARAMETER",
	0xc0000017:      "STATUS_NO_MEMORY",
	0xc000001d:      "EXCEPTION_ILLEGAL_INSTRUCTION",
	0xc0000025:      "EXCEPTION_NONCONTINUABLE_EXCEPTION",
	0xc0000026:      "EXCEPTION_INVALID_DISPOSITION",
	0xc000008c:      "EXCEPTION_ARRAY_BOUNDS_EXCEEDED",
	0xc000008d:      "EXCEPTION_FLT_DENORMAL_OPERAND",
	0xc000008e:      "EXCEPTION_FLT_DIVIDE_BY_ZERO",
	0xc000008f:      "EXCEPTION_FLT_INEXACT_RESULT",
	0xc0000090:      "EXCEPTION_FLT_INVALID_OPERATION",
	0xc0000091:      "EXCEPTION_FLT_OVERFLOW",
	0xc0000092:      "EXCEPTION_FLT_STACK_CHECK",
	0xc0000093:      "EXCEPTION_FLT_UNDERFLOW",
	0xc0000094:      "EXCEPTION_INT_DIVIDE_BY_ZERO",
	0xc0000095:      "EXCEPTION_INT_OVERFLOW",
	0xc0000096:      "EXCEPTION_PRIV_INSTRUCTION",
	0xc00000fd:      "EXCEPTION_STACK_OVERFLOW",
	0xc0000194:      "EXCEPTION_POSSIBLE_DEADLOCK",
	0xc0000374:      "STATUS_HEAP_CORRUPTION",
	fastFail:        "STATUS_STACK_BUFFER_OVERRUN",
	0xc000041d:      "STATUS_FATAL_USER_CALLBACK_EXCEPTION",
	0xc0000420:      "STATUS_ASSERTION_FAILURE",
	0xc0000602:      "STATUS_FAIL_FAST_EXCEPTION",
	0xe0434352:      "a .NET exception",
	0xe06d7363:      "a C++ exception",
}

var (
	accesses = map[uint64]string{0: "read", 1: "write", 8: "execution"}
	// Every __fastfail raises the same exception, whose name fits only one of them.
	fastFails = map[uint64]string{
		2: "a stack cookie was overwritten", 3: "a list is corrupt", 5: "invalid argument",
		7: "abort was called", 8: "a range check failed", 10: "Control Flow Guard refused a call",
	}
	machExceptions = map[uint32]string{
		machBadAccess: "EXC_BAD_ACCESS", 2: "EXC_BAD_INSTRUCTION", 3: "EXC_ARITHMETIC", 4: "EXC_EMULATION", machSoftware: "EXC_SOFTWARE",
		6: "EXC_BREAKPOINT", 7: "EXC_SYSCALL", 8: "EXC_MACH_SYSCALL", 9: "EXC_RPC_ALERT", 10: "EXC_CRASH", 11: "EXC_RESOURCE", 12: "EXC_GUARD",
		0x43506e78: "an uncaught NSException",
	}
	machFaults  = map[uint32]string{1: "nothing is mapped", 2: "access is not allowed", 10: "no page backs the memory"}
	machSignals = map[uint32]string{0x10000: "SIGSYS", 0x10001: "SIGPIPE", 0x10002: "SIGABRT"}
)

func (r *reader) readException() (e exception, ok bool) {
	c := r.stream("exception", exceptionInfo)
	e.thread = int(c.U32())
	c.Skip(4)
	e.code, e.flags = c.U32(), c.U32()
	c.Skip(8) // the address of a nested record
	e.address = uint64(r.address(c.U64()))
	count := c.U32()
	c.Skip(4)
	const maxParameters = 15
	for i := range uint32(maxParameters) {
		if value := c.U64(); i < count {
			e.parameters = append(e.parameters, uint64(r.address(value)))
		}
	}
	e.context = readLocation(&c)
	if c.Err() != nil && r.streams[exceptionInfo].size > 0 {
		r.gap("the exception of %s is lost, so the crashing thread is not known, and its stack may be that of the crash handler", r.path)
	}
	return e, c.Err() == nil
}

// accessed returns the address that could not be read, written or run.
func (e exception) accessed(family arch.System) (address uint64, isFault bool) {
	switch family {
	case arch.Windows:
		if (e.code == accessViolation || e.code == inPageError) && len(e.parameters) >= 2 {
			return e.parameters[1], true
		}
		return 0, false
	case arch.Apple:
		return e.address, e.code == machBadAccess
	default:
		// With no si_code, as from lldb, the address is just the program counter.
		return e.address, e.code == sigsegv && int32(e.flags) > 0
	}
}

// describe is empty if nothing went wrong.
func (e exception) describe(family arch.System) string {
	switch {
	case requests[e.code]:
		return ""
	case family == arch.Windows:
		return e.onWindows()
	case family == arch.Apple:
		return e.onMach()
	}
	return signalname.Signal{Number: int(e.code), Detailed: true, Code: int(int32(e.flags)), Address: e.address}.String()
}

func (e exception) onWindows() string {
	name := cmp.Or(windowsExceptions[e.code], fmt.Sprintf("exception %#08x", e.code))
	if address, isFault := e.accessed(arch.Windows); isFault {
		return fmt.Sprintf("%s: %s at %#x", name, cmp.Or(accesses[e.parameters[0]], "access"), address)
	}
	if e.code == fastFail && len(e.parameters) > 0 {
		return fmt.Sprintf("%s at %#x: %s", name, e.address, cmp.Or(fastFails[e.parameters[0]], fmt.Sprint("fast fail ", e.parameters[0])))
	}
	return fmt.Sprintf("%s at %#x", name, e.address)
}

func (e exception) onMach() string {
	name := cmp.Or(machExceptions[e.code], fmt.Sprintf("exception %#x", e.code))
	switch {
	case e.code == machBadAccess && machFaults[e.flags] != "":
		return fmt.Sprintf("%s: %s at %#x", name, machFaults[e.flags], e.address)
	case e.code == machSoftware && machSignals[e.flags] != "":
		return machSignals[e.flags]
	}
	return fmt.Sprintf("%s (code %#x) at %#x", name, e.flags, e.address)
}
