//go:build linux

package ptrace

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/cursor"
	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
	"github.com/skink-profiler/skink/internal/source/peek"
)

// timeoutForm is how a call is told when to give up.
type timeoutForm uint8

const (
	noTimeout timeoutForm = iota
	milliseconds
	timespec   // of two longs
	timespec64 // whatever the size of a long
	ringArgument
	receiveOption // of the socket
	sendOption
)

// fragileCall is a system call that a stop makes fail with EINTR, where most are
// restarted by the kernel (signal(7)). Having failed, it has done nothing.
type fragileCall struct {
	numbers  [4]int // for amd64, i386, arm64 and arm
	file     string // how the name of the file in its first argument starts
	timeout  timeoutForm
	argument int        // that holds the time-out
	expired  unix.Errno // its result when the time is up
	count    int        // for a write, the argument that holds its size, or unknownCount
}

const (
	absent       = -2
	unknownCount = -1

	socketFile = "socket:"
	epollFile  = "anon_inode:[eventpoll]"
)

func receives(numbers ...int) fragileCall {
	return fragileCall{numbers: [4]int(numbers), file: socketFile, timeout: receiveOption, expired: unix.EAGAIN}
}

func sends(count int, numbers ...int) fragileCall {
	return fragileCall{numbers: [4]int(numbers), file: socketFile, timeout: sendOption, expired: unix.EAGAIN, count: count}
}

var fragileCalls = map[string]fragileCall{
	"epoll_wait":             {numbers: [4]int{232, 256, absent, 252}, file: epollFile, timeout: milliseconds, argument: 3},
	"epoll_pwait":            {numbers: [4]int{281, 319, 22, 346}, file: epollFile, timeout: milliseconds, argument: 3},
	"epoll_pwait2":           {numbers: [4]int{441, 441, 441, 441}, file: epollFile, timeout: timespec64, argument: 3},
	"rt_sigtimedwait":        {numbers: [4]int{128, 177, 137, 177}, timeout: timespec, argument: 2, expired: unix.EAGAIN},
	"rt_sigtimedwait_time64": {numbers: [4]int{absent, 421, absent, 421}, timeout: timespec64, argument: 2, expired: unix.EAGAIN},
	"semop":                  {numbers: [4]int{65, absent, 193, 298}},
	"semtimedop":             {numbers: [4]int{220, absent, 192, 312}, timeout: timespec, argument: 3, expired: unix.EAGAIN},
	"semtimedop_time64":      {numbers: [4]int{absent, 420, absent, 420}, timeout: timespec64, argument: 3, expired: unix.EAGAIN},
	"io_getevents":           {numbers: [4]int{208, 247, 4, 245}, timeout: timespec, argument: 4},
	"io_uring_enter":         {numbers: [4]int{426, 426, 426, 426}, timeout: ringArgument, argument: 4, expired: unix.ETIME},
	"connect":                {numbers: [4]int{42, 362, 203, 283}, file: socketFile, timeout: sendOption, expired: unix.EINPROGRESS},

	"accept":          receives(43, absent, 202, 285),
	"accept4":         receives(288, 364, 242, 366),
	"read":            receives(0, 3, 63, 3),
	"readv":           receives(19, 145, 65, 145),
	"recv":            receives(absent, absent, absent, 291),
	"recvfrom":        receives(45, 371, 207, 292),
	"recvmsg":         receives(47, 372, 212, 297),
	"recvmmsg":        receives(299, 337, 243, 365),
	"recvmmsg_time64": receives(absent, 417, absent, 417),
	"write":           sends(2, 1, 4, 64, 4),
	"writev":          sends(unknownCount, 20, 146, 66, 146),
	"send":            sends(2, absent, absent, absent, 289),
	"sendto":          sends(2, 44, 369, 206, 290),
	"sendmsg":         sends(unknownCount, 46, 370, 211, 296),
	"sendmmsg":        sends(unknownCount, 307, 345, 269, 374),
}

// The C library of i386 reaches some of those calls through two others.
const (
	i386Socketcall = 102
	i386IPC        = 117
)

var socketcalls = map[uint64]string{
	3: "connect", 5: "accept", 9: "send", 10: "recv", 11: "sendto", 12: "recvfrom",
	16: "sendmsg", 17: "recvmsg", 18: "accept4", 19: "recvmmsg", 20: "sendmmsg",
}

type callNumber struct {
	arch   arch.Arch
	number int
}

var callNames = func() map[callNumber]string {
	names := map[callNumber]string{}
	for name, c := range fragileCalls {
		for i, a := range []arch.Arch{arch.AMD64, arch.I386, arch.ARM64, arch.ARM} {
			names[callNumber{a, c.numbers[i]}] = name
		}
	}
	return names
}()

// execs are the numbers of execve and execveat.
var execs = map[arch.Arch][2]int{arch.AMD64: {59, 322}, arch.I386: {11, 358}, arch.ARM64: {221, 281}, arch.ARM: {11, 387}}

func isExec(a arch.Arch, number int) bool { return number == execs[a][0] || number == execs[a][1] }

// The calls that can ask for CPU time: clock_gettime in both widths, and getrusage and times.
var (
	clockCalls = map[arch.Arch][]int64{arch.AMD64: {228}, arch.I386: {265, 403}, arch.ARM64: {113}, arch.ARM: {263, 403}}
	usageCalls = map[arch.Arch][]int64{arch.AMD64: {98, 100}, arch.I386: {77, 43}, arch.ARM64: {165, 153}, arch.ARM: {77, 43}}
)

// asksCPUTime is for a thread that is in a call.
func (r *registers) asksCPUTime() bool {
	number, clock := r.signed(r.number), int32(r.get(r.args[0]))
	// On arm64 the result has taken the clock's register.
	ofCPU := clock < 0 || clock == unix.CLOCK_PROCESS_CPUTIME_ID || clock == unix.CLOCK_THREAD_CPUTIME_ID || r.arch == arch.ARM64
	return ofCPU && slices.Contains(clockCalls[r.arch], number) || slices.Contains(usageCalls[r.arch], number)
}

// call is a fragile call that a thread has made.
type call struct {
	fragileCall
	event.Task
	wordSize int
	args     [6]uint64
}

// findCall reports false if the call is not fragile.
func findCall(task event.Task, a arch.Arch, number int, args [6]uint64) (c call, ok bool) {
	c = call{Task: task, wordSize: a.PtrSize(), args: args}
	name := callNames[callNumber{a, number}]
	const semop, semtimedop = 1, 4
	switch {
	case a != arch.I386:
	case number == i386Socketcall:
		name = socketcalls[args[0]]
		for i, words := 0, c.memory(args[1], 3*4); i < 3; i++ {
			c.args[i] = uint64(words.U32())
		}
	case number == i386IPC && args[0]&0xffff == semop:
		name = "semop"
	case number == i386IPC && args[0]&0xffff == semtimedop:
		name, c.args[3] = "semtimedop", args[5]
	}
	c.fragileCall, ok = fragileCalls[name]
	return c, ok
}

func (c *call) memory(address uint64, size int) *cursor.Cursor {
	buf := make([]byte, size)
	n, _ := peek.Read(c.TID, addr.Runtime(address), buf)
	fields := cursor.New("an argument of a system call", buf[:n])
	return &fields
}

func (c *call) fd() int { return int(int32(c.args[0])) }

// fileFits reports whether the call is on the kind of file for which it is fragile. A device may fail with EINTR halfway.
func (c *call) fileFits() bool {
	if c.file == "" {
		return true
	}
	name, _ := os.Readlink(procfs.Path(c.TID, "fd/"+strconv.Itoa(c.fd())))
	return strings.HasPrefix(name, c.file)
}

// isLargeWrite reports whether a stop could make the call write only a part.
func (c *call) isLargeWrite() bool {
	const atomicWrite = 4096 // PIPE_BUF
	return c.count == unknownCount || c.count > 0 && c.args[c.count] > atomicWrite
}

// limit returns how long the call waits, or false if that is for ever or not known.
func (c *call) limit() (time.Duration, bool) {
	switch value := c.args[c.argument]; c.timeout {
	case milliseconds:
		return time.Duration(int32(value)) * time.Millisecond, int32(value) >= 0
	case timespec:
		return c.readTimespec(value, c.wordSize)
	case timespec64:
		return c.readTimespec(value, 8)
	case ringArgument:
		const extended, absolute, registered = 1 << 3, 1 << 5, 1 << 6 // IORING_ENTER_*
		const timeoutOffset = 16                                      // in io_uring_getevents_arg
		if c.args[3]&(extended|absolute|registered) == extended {
			return c.readTimespec(c.memory(value+timeoutOffset, 8).U64(), 8)
		}
	case receiveOption:
		return c.socketTimeout(unix.SO_RCVTIMEO)
	case sendOption:
		return c.socketTimeout(unix.SO_SNDTIMEO)
	}
	return 0, false
}

func (c *call) readTimespec(address uint64, fieldSize int) (time.Duration, bool) {
	fields := c.memory(address, 2*fieldSize)
	var seconds uint64
	if fieldSize == 8 {
		seconds = fields.U64()
	} else {
		seconds = uint64(fields.U32())
	}
	const never = 1 << 30 // seconds
	return time.Duration(seconds)*time.Second + time.Duration(fields.U32()), fields.Err() == nil && seconds < never
}

// socketTimeout asks a copy of the socket, which takes Linux 5.6.
func (c *call) socketTimeout(option int) (time.Duration, bool) {
	process, err := unix.PidfdOpen(c.PID, 0)
	if err != nil {
		return 0, false
	}
	defer func() { _ = unix.Close(process) }()
	socket, err := unix.PidfdGetfd(process, c.fd(), 0)
	if err != nil {
		return 0, false
	}
	defer func() { _ = unix.Close(socket) }()
	timeout, err := unix.GetsockoptTimeval(socket, unix.SOL_SOCKET, option)
	if err != nil {
		return 0, false
	}
	if domain, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN); domain == unix.AF_UNIX && c.expired == unix.EINPROGRESS {
		c.expired = unix.EAGAIN // a local connection is never left in progress
	}
	return time.Duration(timeout.Nano()), timeout.Nano() > 0
}
