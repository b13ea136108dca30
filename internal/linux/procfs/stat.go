package procfs

import (
	"bytes"
	"math"
	"os"
	"strconv"
	"time"
)

// Stat is what skink uses of a thread's stat file (proc_pid_stat(5)).
type Stat struct {
	Name        []byte // points into the text
	State       byte   // R, S, D, T for job control, t for a tracer, Z, ...
	Parent      int
	Group       int
	Exiting     bool
	BeforeExec  bool   // it is a copy of its parent, and has started no program of its own
	Loading     bool   // it is halfway through an exec
	KernelTicks uint64 // its CPU time in the kernel, in hundredths of a second
	ChildTicks  uint64 // the CPU time of the children that its process has waited for, likewise
	Narrow      bool   // it runs 32-bit code
	Threads     int
	Started     uint64 // in hundredths of a second since the boot
	VirtualSize uint64
	// Image differs between two programs that a process runs, unless they lie at the very same addresses.
	// It is 0 for a thread that has no memory, or whose memory may not be read.
	Image                    uint64
	Blocked, Ignored, Caught uint64 // of the signals up to 31
	CPU                      int    // where it last ran
	RealTime                 bool
}

// ThreadStat is the name under which a thread's folder has its own stat file. The one at the top sums up the process.
func ThreadStat(tid int) string { return "task/" + strconv.Itoa(tid) + "/stat" }

// ParseStat reads the text of a stat file, and reports false if it is none.
func ParseStat(text []byte) (s Stat, ok bool) {
	// The fields, as the manual numbers them.
	const (
		state, flags, kernel, threads  = 3, 9, 15, 20
		parent, childUser, childKernel = 4, 16, 17
		group                          = 5
		started, size                  = 22, 23
		codeStart, stackStart          = 26, 28
		blocked, ignored, caught       = 32, 33, 34
		cpu, policy, end               = 39, 41, 42
	)
	const exiting, forkedWithoutExec = 0x4, 0x40 // PF_*
	const fifo, roundRobin, deadline = 1, 2, 6   // SCHED_*

	open, closed := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || closed < open || closed+2 >= len(text) {
		return s, false
	}
	var values [end]uint64
	field := state
	for _, c := range text[closed+2:] {
		if c == ' ' || c == '\n' {
			if field++; field == end {
				break
			}
		} else {
			values[field] = 10*values[field] + uint64(c-'0') // no field that is used can be negative
		}
	}
	s = Stat{
		Name: text[open+1 : closed], State: text[closed+2],
		Parent: int(values[parent]), Group: int(values[group]),
		ChildTicks: values[childUser] + values[childKernel],
		Exiting:    values[flags]&exiting != 0, BeforeExec: values[flags]&forkedWithoutExec != 0,
		KernelTicks: values[kernel], Threads: int(values[threads]), Started: values[started], VirtualSize: values[size],
		Blocked: values[blocked], Ignored: values[ignored], Caught: values[caught], CPU: int(values[cpu] % (1 << 16)),
		RealTime: values[policy] == fifo || values[policy] == roundRobin || values[policy] == deadline,
	}
	if s.Loading = values[codeStart] == 0 && !s.Exiting; values[stackStart] != 0 && !s.Loading {
		s.Image, s.Narrow = values[stackStart]^values[codeStart]<<16, values[stackStart] <= math.MaxUint32
	}
	return s, field == end
}

// ReadStat returns a thread's stat, and reports false if it has gone.
func ReadStat(tid int) (Stat, bool) {
	text, _ := os.ReadFile(Path(tid, ThreadStat(tid)))
	return ParseStat(text)
}

// RunsOn reports whether a thread exists and has not begun to exit.
func RunsOn(tid int) bool {
	s, ok := ReadStat(tid)
	return ok && !s.Exiting
}

// Counters are a thread's schedstat. They are exact while it is stopped or blocked.
// On a CPU, Run is as old as the last tick; in a queue, Delay lacks the present wait.
type Counters struct {
	Run, Delay time.Duration
	Slices     int64 // times that it was given a CPU
}

// ParseCounters reads the text of a schedstat file.
func ParseCounters(text []byte) Counters {
	var values [3]int64
	for i := range values {
		var field []byte
		field, text, _ = bytes.Cut(text, []byte{' '})
		for _, digit := range bytes.TrimSpace(field) {
			values[i] = 10*values[i] + int64(digit-'0')
		}
	}
	return Counters{time.Duration(values[0]), time.Duration(values[1]), values[2]}
}

// ParseLastRun reads from a sched file when the thread last had a CPU, on that CPU's own clock. It returns 0 if the text does not say.
func ParseLastRun(text []byte) (at time.Duration) {
	_, line, _ := bytes.Cut(text, []byte("\nse.exec_start "))
	line, _, _ = bytes.Cut(line, []byte{'\n'})
	for _, c := range line { // milliseconds, to six places
		if '0' <= c && c <= '9' {
			at = 10*at + time.Duration(c-'0')
		}
	}
	return at
}
