//go:build linux

package tracer

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/peek"
)

// invocation is a system call as the registers state it.
type invocation struct {
	number int
	args   [6]uint64
}

// call is a system call that a thread has made.
type call struct {
	callKind // zero if the call has no name here
	event.Task
	arch arch.Arch
	name string
	made invocation
	args [6]uint64 // those of made, unless that is a multiplexer of i386
	// beyondRepair is set by remainder if the call can return early, and other calls may be unable to do the rest.
	beyondRepair bool
	// tally is the address of the count to which the result of the latest remainder belongs, or 0 if that is the call's own result.
	tally uint64
}

func newCall(task event.Task, a arch.Arch, made invocation) *call {
	c := &call{Task: task, arch: a, made: made, args: made.args, name: callNames[callNumber{a, made.number}]}
	const semop, semtimedop = 1, 4
	switch first := made.args[0]; {
	case a != arch.I386:
	case made.number == i386Socketcall:
		c.name = socketcalls[first]
		words := c.memory(made.args[1], 4*len(c.args))
		for i := range c.args {
			c.args[i] = c.word(words)
		}
	case made.number == i386IPC && first&0xffff == semop:
		c.name = "semop"
	case made.number == i386IPC && first&0xffff == semtimedop:
		c.name, c.args[3] = "semtimedop", made.args[5]
	}
	c.callKind = callKinds[c.name]
	return c
}

func (c *call) memory(address uint64, size int) *cursor.Cursor {
	buf := make([]byte, size)
	n, _ := peek.Read(c.TID, addr.Runtime(address), buf)
	fields := cursor.New("an argument of a system call", buf[:n])
	return &fields
}

func (c *call) word(fields *cursor.Cursor) uint64 {
	if c.arch.PtrSize() == 4 {
		return uint64(fields.U32())
	}
	return fields.U64()
}

func (c *call) descriptor(argument int) file { return file{c.Task, int(int32(c.args[argument]))} }

func (c *call) messageFlags() uint64 {
	if c.flags == 0 {
		return 0
	}
	return c.args[c.flags]
}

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

// limit returns how long the call waits, or false if that is for ever or not known.
func (c *call) limit() (time.Duration, bool) {
	switch value := c.args[c.argument]; c.timeout {
	case milliseconds:
		return time.Duration(int32(value)) * time.Millisecond, int32(value) >= 0
	case timespec:
		return c.readTimespec(value, c.arch.PtrSize())
	case timespec64:
		return c.readTimespec(value, 8)
	case ringArgument:
		const extended, absolute, registered = 1 << 3, 1 << 5, 1 << 6 // IORING_ENTER_*
		const timeoutOffset = 16                                      // in io_uring_getevents_arg
		if c.args[3]&(extended|absolute|registered) == extended {
			return c.readTimespec(c.memory(value+timeoutOffset, 8).U64(), 8)
		}
	case receiveOption:
		return c.descriptor(0).timeout(unix.SO_RCVTIMEO)
	case sendOption:
		return c.descriptor(0).timeout(unix.SO_SNDTIMEO)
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

// expiry returns the call's result when its time is up.
func (c *call) expiry() int64 {
	if c.name == "connect" && c.descriptor(0).isLocalSocket() {
		return -int64(unix.EAGAIN) // a local connection is never left in progress
	}
	return -int64(c.expired)
}

// Fragility says what a signal that is pending would do to a wait, if nothing repaired it.
type Fragility struct {
	Fails     bool          // with EINTR
	EndsEarly bool          // with a part of its work done
	Limit     time.Duration // its time-out, or 0
	// Inexact is set if the repair of a wait may differ from the original in some corner, or there is none. Such a wait is left alone.
	Inexact bool
	// Hidden is set if it may have a time-out that cannot be read, and that would start again.
	Hidden bool
}

// Any reports whether the program could tell.
func (f Fragility) Any() bool { return f.Fails || f.EndsEarly || f.Inexact }

// Judge returns the fragility of the call in which a thread sleeps.
func Judge(task event.Task, asleep peek.Call) (f Fragility) {
	if asleep.Number < 0 {
		return f
	}
	c := newCall(task, asleep.Arch(), invocation{asleep.Number, asleep.Args})
	limit, timed := c.limit()
	if timed {
		f.Limit = limit
	}
	rest := c.remainder()
	if f.Fails = c.alwaysFails || timed; rest != nil {
		_, f.EndsEarly = rest(1)
	}
	f.Inexact = !c.fileFits() || strings.HasPrefix(c.name, "io_") || f.EndsEarly && (timed || !c.isPlainWrite()) || !f.EndsEarly && c.beyondRepair
	if c.timeout == receiveOption || c.timeout == sendOption {
		file := c.descriptor(0)
		kind := file.kind()
		f.Hidden = kind == otherDevice && !f.EndsEarly || kind == socketFile && !file.canBeAsked()
	}
	return f
}

// isPlainWrite reports whether a write ends only when it is done or its reader has gone.
func (c *call) isPlainWrite() bool {
	out := c.descriptor(0)
	return c.timeout == sendOption && c.moves != messages && (out.kind() != socketFile || out.isLocalSocket())
}

// fileFits is false if the descriptor has been closed since the call began, or is none.
func (c *call) fileFits() bool {
	return c.file == "" || strings.HasPrefix(c.descriptor(0).name(), c.file)
}
