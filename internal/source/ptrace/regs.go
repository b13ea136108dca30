//go:build linux

package ptrace

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/event"
)

// layout gives the places of registers in an architecture's NT_PRSTATUS set, in words.
type layout struct {
	arch           arch.Arch
	words          int
	dwarf          []int // by DWARF number
	pc             int
	number, result int    // of a system call
	args           [6]int // as they were on entry
}

const (
	armStatus = 16
	armThumb  = 1 << 5
)

// The set follows the tracee's architecture and not the kernel's, and its size tells which that is.
var layouts = [...]layout{
	{
		arch: arch.AMD64, words: 27, dwarf: []int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0},
		pc: 16, number: 15, result: 10, args: [6]int{14, 13, 12, 7, 9, 8},
	},
	{
		arch: arch.I386, words: 17, dwarf: []int{6, 1, 2, 0, 15, 5, 3, 4},
		pc: 12, number: 11, result: 6, args: [6]int{0, 1, 2, 3, 4, 5},
	},
	{arch: arch.ARM64, words: 34, dwarf: inOrder(32), pc: 32, number: 8, args: [6]int{0, 1, 2, 3, 4, 5}},
	{arch: arch.ARM, words: 18, dwarf: inOrder(15), pc: 15, number: 7, args: [6]int{17, 1, 2, 3, 4, 5}},
}

func inOrder(count int) []int {
	places := make([]int, count)
	for i := range places {
		places[i] = i
	}
	return places
}

// registers are those of a stopped thread.
type registers struct {
	*layout
	tid int
	raw [34 * 8]byte
}

func (r *registers) read(tid int) bool {
	size := transfer(unix.PTRACE_GETREGSET, tid, unix.NT_PRSTATUS, r.raw[:])
	for i := range layouts {
		if l := &layouts[i]; l.size() == size {
			r.layout, r.tid = l, tid
			return true
		}
	}
	return false
}

func (r *registers) write() {
	transfer(unix.PTRACE_SETREGSET, r.tid, unix.NT_PRSTATUS, r.raw[:r.size()])
}

func (l *layout) size() int   { return l.words * l.arch.PtrSize() }
func (l *layout) isX86() bool { return l.arch.Narrow() == arch.I386 }

func (r *registers) get(place int) uint64 {
	if r.arch.PtrSize() == 4 {
		return uint64(binary.LittleEndian.Uint32(r.raw[4*place:]))
	}
	return binary.LittleEndian.Uint64(r.raw[8*place:])
}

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

func (r *registers) inThumb() bool { return r.arch == arch.ARM && r.get(armStatus)&armThumb != 0 }

func (r *registers) site() site {
	return site{pc: addr.Runtime(r.get(r.pc)), sp: addr.Runtime(r.get(r.dwarf[r.arch.SP()]))}
}

// site is a place in a thread's code and stack.
type site struct{ pc, sp addr.Runtime }

// snapshot fills all of s but its memory.
func (r *registers) snapshot(task event.Task, s *event.Snapshot) {
	*s = event.Snapshot{Task: task, Arch: r.arch}
	s.Regs.PC = r.site().pc
	if r.inThumb() {
		s.Regs.PC |= 1
	}
	for reg, place := range r.dwarf {
		s.Regs.Set(arch.Reg(reg), r.get(place))
	}
}
