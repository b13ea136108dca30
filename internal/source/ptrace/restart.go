//go:build linux

package ptrace

import (
	"encoding/binary"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
	"github.com/skink-profiler/skink/internal/source/peek"
)

// trap returns the instruction that makes a system call.
func (r *registers) trap() string {
	switch {
	case r.arch == arch.AMD64:
		return "\x0f\x05"
	case r.arch == arch.ARM64:
		return "\x01\x00\x00\xd4"
	case r.inThumb():
		return "\x00\xdf"
	}
	return "\x00\x00\x00\xef"
}

func (r *registers) trapAt(a addr.Runtime) bool {
	var code [4]byte
	n, _ := peek.Read(r.tid, a, code[:len(r.trap())])
	return string(code[:n]) == r.trap()
}

func (r *registers) afterTrap() bool { return r.trapAt(r.site().pc - addr.Runtime(len(r.trap()))) }

// inCall reports whether the thread stopped on its way out of a system call. On ARM
// the kernel has forgotten by then, and has stepped back if it will restart the call.
func (r *registers) inCall() bool {
	if r.isX86() {
		return r.signed(r.number) >= 0
	}
	return r.afterTrap() || r.trapAt(r.site().pc)
}

func (r *registers) holdEINTR() bool { return r.signed(r.result) == -int64(unix.EINTR) }

// call returns the fragile call that the thread is in, given that it is in a call.
func (r *registers) call(task event.Task) (call, bool) {
	var args [6]uint64
	for i, place := range r.args {
		args[i] = r.get(place)
	}
	return findCall(task, r.arch, int(r.signed(r.number)), args)
}

// failedCall returns the fragile call that has just failed with EINTR, if there is one.
func (r *registers) failedCall(task event.Task) (c call, ok bool) {
	// The numbers are others if 64-bit code uses the 32-bit trap.
	if !r.holdEINTR() || r.arch != arch.I386 && !r.afterTrap() {
		return c, false
	}
	if c, ok = r.call(task); ok && r.arch == arch.ARM64 {
		if c.args[0], ok = r.overwrittenArgument(); !ok && c.file == epollFile {
			c.args[0], ok = soleFile(task.TID, epollFile)
		}
	}
	return c, ok && c.fileFits()
}

// overwrittenArgument returns the first argument on arm64, where the result has taken its
// register. Only /proc shows the kernel's copy, and only while the thread counts as in a call.
// A kernel with the fix "Ensure saved x0 is kept in-sync with tracer updates" overwrites that copy too.
func (r *registers) overwrittenArgument() (uint64, bool) {
	setNumber := func(number int64) {
		transfer(unix.PTRACE_SETREGSET, r.tid, unix.NT_ARM_SYSTEM_CALL, binary.LittleEndian.AppendUint32(nil, uint32(number)))
	}
	setNumber(r.signed(r.number))
	defer setNumber(-1)
	c, err := peek.ReadCall(r.tid)
	return c.Args[0], err == nil && c.Number >= 0 && c.Args[0] != r.get(r.result)
}

// soleFile returns a thread's descriptor of that name, if it has only one.
func soleFile(tid int, name string) (fd uint64, ok bool) {
	open, _ := os.ReadDir(procfs.Path(tid, "fd"))
	found := 0
	for _, entry := range open {
		if target, _ := os.Readlink(procfs.Path(tid, "fd/"+entry.Name())); target == name {
			fd, _ = strconv.ParseUint(entry.Name(), 10, 32)
			found++
		}
	}
	return fd, found == 1
}

// restart makes the thread repeat its failed call, unchanged. The thread must be
// in a stop for a signal or an interrupt. Nothing is left to undo if skink dies.
func (r registers) restart(c *call) {
	if r.isX86() {
		const restartUnlessHandled = -514 // ERESTARTNOHAND, which the kernel acts on after the stop
		r.set(r.result, restartUnlessHandled)
	} else {
		r.set(r.result, int64(c.args[0]))
		r.set(r.arch.Status().PC, int64(r.site().pc)-int64(len(r.trap())))
	}
	r.write()
}

// wouldInterrupt reports whether what stopped a tracee would have interrupted a call without a tracer too.
// The kernel drops an ignored signal when it is sent, but not for a tracee.
func (n *news) wouldInterrupt() bool {
	if !n.isSignal() {
		return n.isGroupStop()
	}
	status := procfs.ReadStatus(int(n.tid))
	harmless := bit(unix.SIGCHLD) | bit(unix.SIGCONT) | bit(unix.SIGURG) | bit(unix.SIGWINCH)
	ignored := status.Number("SigIgn", 16) | harmless&^status.Number("SigCgt", 16)
	return ignored&bit(n.signal()) == 0
}

func bit(sig syscall.Signal) uint64 { return 1 << (sig - 1) }
