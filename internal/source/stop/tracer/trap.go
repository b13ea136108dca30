//go:build linux

package tracer

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/source/peek"
)

// trap returns the instruction that makes a system call. On i386 the kernel
// returns from every form of it to a place that follows this one.
func (r *registers) trap() string {
	switch {
	case r.arch == arch.AMD64:
		return "\x0f\x05"
	case r.arch == arch.I386:
		return "\xcd\x80"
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

func (r *registers) afterTrap() bool { return r.trapAt(r.pc() - addr.Runtime(len(r.trap()))) }

// inCall reports whether the thread stopped on its way out of a system call. On ARM
// the kernel has forgotten by then, and has stepped back if it will restart the call.
func (r *registers) inCall() bool {
	if r.isX86() {
		return r.signed(r.number) >= 0
	}
	return r.afterTrap() || r.trapAt(r.pc())
}

// returning gives the call whose result the registers hold, if there is one.
func (r *registers) returning() (made invocation, ok bool) {
	// The numbers are others if 64-bit code uses the 32-bit trap.
	if made.number = int(r.signed(r.number)); made.number < 0 || !r.afterTrap() || !r.isX86() && r.backFromHandler() {
		return made, false
	}
	for i, place := range r.args {
		made.args[i] = r.get(place)
	}
	if ok = true; r.arch == arch.ARM64 {
		made.args[0], ok = r.overwrittenArgument()
	}
	return made, ok
}

// backFromHandler reports whether sigreturn has just restored these registers. On ARM they look
// like those of the call that the signal ended, but the signal's frame is still there below the stack.
func (r *registers) backFromHandler() bool {
	const page, largestFrame = 4 << 10, 20 << 10
	saved := r.raw[:(r.arch.Status().PC+1)*r.arch.PtrSize()]
	below := make([]byte, largestFrame)
	for size := len(below); size > 0; size -= page / 4 {
		if n, _ := peek.Read(r.tid, r.sp()-addr.Runtime(size), below[:size]); n == size {
			return bytes.Contains(below[:size], saved)
		}
	}
	return false
}

// overwrittenArgument returns the first argument on arm64, where the result has taken its register. The kernel keeps a
// copy, but PTRACE_GET_SYSCALL_INFO shows that only in some stops, which it tells by their siginfo. A tracer may set that.
func (r *registers) overwrittenArgument() (uint64, bool) {
	const codeOffset, firstArgument = 8, 32 // in siginfo_t, and in struct ptrace_syscall_info
	var actual [128]byte
	var info [firstArgument + 8]byte
	if exchange(unix.PTRACE_GETSIGINFO, r.tid, 0, unsafe.Pointer(&actual)) != nil {
		return 0, false
	}
	seccomp := actual
	binary.LittleEndian.PutUint32(seccomp[codeOffset:], uint32(unix.SIGTRAP)|unix.PTRACE_EVENT_SECCOMP<<8)
	_ = exchange(unix.PTRACE_SETSIGINFO, r.tid, 0, unsafe.Pointer(&seccomp))
	err := exchange(unix.PTRACE_GET_SYSCALL_INFO, r.tid, uintptr(len(info)), unsafe.Pointer(&info))
	_ = exchange(unix.PTRACE_SETSIGINFO, r.tid, 0, unsafe.Pointer(&actual))
	return binary.LittleEndian.Uint64(info[firstArgument:]), err == nil && info[0] == unix.PTRACE_SYSCALL_INFO_SECCOMP
}

// rewind has a thread that is returning from a call make another instead, at the same place.
func (r registers) rewind(next invocation) {
	for i, place := range r.args {
		r.set(place, int64(next.args[i]))
	}
	if r.isX86() {
		r.set(r.result, int64(next.number))
		r.set(r.number, -1) // or the kernel might step back once more
	} else {
		r.set(r.result, int64(next.args[0]))
		r.set(r.number, int64(next.number))
	}
	r.set(r.arch.Status().PC, int64(r.pc())-int64(len(r.trap())))
	r.write()
}

// returnWith has the thread return from the call that it was in when the registers were read.
func (r registers) returnWith(result int64) {
	r.set(r.result, result)
	r.write()
}

// mayMultiplex reports whether the call's number is one behind which i386 has several calls.
func (r *registers) mayMultiplex() bool {
	return r.arch == arch.I386 && r.signed(r.number) == i386Socketcall
}
