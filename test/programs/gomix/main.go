// Gomix spends CPU time under stacks that are known by construction: gomix MODE MILLISECONDS.
package main

/*
void in_c(int rounds);
void call_back(int depth, int rounds);
void on_c_thread(int rounds);
void leave_abort_alone(void);
long cpu_milliseconds(void);
*/
import "C"

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const rounds = 2_000_000 // a few milliseconds

var (
	sink    uint64
	garbage [1 << 12]*[64]*int
	leaf    = inGo
)

//go:noinline
func inGo(rounds int) {
	x := sink
	for i := 0; i < rounds; i++ {
		x = x*x + 1
	}
	sink = x
}

//go:noinline
func goHalf() { inGo(10 * rounds) }

//go:noinline
func cHalf() { C.in_c(10 * rounds) }

//go:noinline
func callC(depth, rounds int) { C.call_back(C.int(depth), C.int(rounds)) }

//export calledBack
func calledBack(depth, rounds C.int) {
	if depth > 0 {
		callC(int(depth-1), int(rounds))
	} else {
		leaf(int(rounds))
	}
}

//go:noinline
func nap(int) { _ = syscall.Nanosleep(&syscall.Timespec{Nsec: 400e6}, nil) }

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

// grow starts on a new, small stack each time.
func grow(done chan int) { done <- descend(20_000) }

type worker struct{ a, b int }

//go:noinline
func (worker) work() { inlined() }

func inlined() { inGo(rounds) }

// Its method is reached through the wrapper (*worker).work.
var boxed interface{ work() } = worker{}

//go:noinline
func fault(p *int) {
	defer rescue()
	*p = 1
}

func rescue() {
	_ = recover()
	inGo(rounds)
}

//go:noinline
func load(p *int) int { return *p }

// crash faults in a function that has no frame. Its deferred call then dies on the system stack.
func crash(int) {
	C.leave_abort_alone()
	defer new(sync.Mutex).Unlock()
	load(nil)
}

//go:noinline
func readClock() {
	for i := 0; i < 100_000; i++ {
		time.Now()
	}
}

//go:noinline
func allocate() {
	for i := range garbage {
		garbage[i] = new([64]*int)
	}
}

//go:noinline
func listCallers() {
	var pcs [16]uintptr
	for i := 0; i < 1000; i++ {
		runtime.Callers(0, pcs[:])
	}
}

// spend repeats work until the process has used so much more CPU time.
func spend(milliseconds int, work func()) {
	for end := C.cpu_milliseconds() + C.long(milliseconds); C.cpu_milliseconds() < end; {
		work()
	}
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[2])
	switch os.Args[1] {
	case "halves":
		for i := 0; i < 10; i++ {
			spend(milliseconds/20, goHalf)
			spend(milliseconds/20, cHalf)
		}
	case "callback":
		spend(milliseconds, func() { callC(1, rounds) })
	case "blocked":
		leaf = nap
		callC(1, 0)
	case "crash":
		leaf = crash
		callC(1, 0)
	case "thread":
		spend(milliseconds, func() { C.on_c_thread(20 * rounds) })
	case "brief":
		spend(milliseconds, func() {
			for i := 0; i < 10_000; i++ {
				callC(1, 1)
			}
		})
	case "grow":
		done := make(chan int)
		spend(milliseconds, func() { go grow(done); <-done })
	case "wrapper":
		spend(milliseconds, boxed.work)
	case "fault":
		spend(milliseconds, func() { fault(nil) })
	case "clock":
		spend(milliseconds, readClock)
	case "callers":
		spend(milliseconds, listCallers)
	case "garbage":
		spend(milliseconds, func() { allocate(); runtime.GC() })
	}
}
