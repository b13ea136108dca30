//go:build linux

package peek

import (
	"bytes"
	"strconv"
)

// Nap identifies one wait of a thread: it is over once the thread has had a CPU again.
type Nap struct {
	Call
	Slices int64 // how often the thread has been given a CPU
}

// Resumes reports whether n is what earlier became when its thread was stopped once, and went
// back to sleep. The number is not compared, since a timed wait goes on as restart_syscall.
func (n Nap) Resumes(earlier Nap) bool {
	return n.Slices == earlier.Slices+1 && n.SameSite(earlier)
}

// SameSite reports whether two waits have the same place and arguments.
func (n Nap) SameSite(other Nap) bool {
	return n.SP == other.SP && n.PC == other.PC && n.Args == other.Args
}

// Slices returns how often a thread has been given a CPU, or zero if that is not known.
func Slices(tid int) int64 {
	text, _ := readLine(tid, "schedstat")
	n, _ := strconv.ParseInt(string(bytes.TrimSpace(text[bytes.LastIndexByte(text, ' ')+1:])), 10, 64)
	return n
}
