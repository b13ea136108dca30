//go:build linux

package tracer

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// layout adds the places of a system call's registers to an architecture's NT_PRSTATUS set.
type layout struct {
	arch           arch.Arch
	number, result int
	args           [6]int // as they were on entry
}

// The set follows the tracee's architecture and not the kernel's, and its size tells which that is.
var layouts = [...]layout{
	{arch: arch.AMD64, number: 15, result: 10, args: [6]int{14, 13, 12, 7, 9, 8}},
	{arch: arch.I386, number: 11, result: 6, args: [6]int{0, 1, 2, 3, 4, 5}},
	{arch: arch.ARM64, number: 8, args: [6]int{0, 1, 2, 3, 4, 5}},
	{arch: arch.ARM, number: 7, args: [6]int{17, 1, 2, 3, 4, 5}},
}

// registers are those of a stopped thread.
type registers struct {
	*layout
	tid int
	raw [34 * 8]byte
}

func (r *registers) read(tid int) bool {
	size := registerSet(unix.PTRACE_GETREGSET, tid, unix.NT_PRSTATUS, r.raw[:])
	for i := range layouts {
		if l := &layouts[i]; l.size() == size {
			r.layout, r.tid = l, tid
			return true
		}
	}
	return false
}

func (r *registers) write() {
	registerSet(unix.PTRACE_SETREGSET, r.tid, unix.NT_PRSTATUS, r.raw[:r.size()])
}

func (l *layout) size() int   { return l.arch.Status().Size() }
func (l *layout) isX86() bool { return l.arch.Narrow() == arch.I386 }

func (r *registers) get(place int) uint64 { return r.arch.Status().Word(r.raw[:], place) }

func (r *registers) signed(place int) int64 {
	if r.arch.PtrSize() == 4 {
		return int64(int32(r.get(place)))
	}
	return int64(r.get(place))
}

func (r *registers) set(place int, value int64) {
	if r.arch.PtrSize() == 4 {
		binary.LittleEndian.PutUint32(r.raw[4*place:], uint32(value))
	} else {
		binary.LittleEndian.PutUint64(r.raw[8*place:], uint64(value))
	}
}

func (r *registers) inThumb() bool { return r.arch.Status().InThumb(r.raw[:]) }

func (r *registers) pc() addr.Runtime { return addr.Runtime(r.get(r.arch.Status().PC)) }
func (r *registers) sp() addr.Runtime { return addr.Runtime(r.get(r.arch.Status().SP())) }

// place is a point in a thread's code and stack.
type place struct{ pc, sp addr.Runtime }

func (r *registers) place() place { return place{r.pc(), r.sp()} }
