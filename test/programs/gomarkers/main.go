//go:build linux

// Gomarkers does in Go what markers.c and marker_cost.c do, in the way that its argument names.
package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/skink-profiler/skink/label"
)

func init() { runtime.LockOSThread() }

func main() {
	switch os.Args[1] {
	case "once":
		label.Mark("", "once", "")
	case "tour":
		tour()
	case "cost":
		cost()
	}
}

//go:noinline
func spin(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		for range 5000 {
			turns.Add(1)
		}
	}
}

var turns atomic.Int32

//go:noinline
func inside() { spin(20 * time.Millisecond) }

//go:noinline
func outside() { spin(20 * time.Millisecond) }

func tour() {
	label.Mark("Setup", "start", "café \xff")
	label.Mark("", "long", "x"+strings.Repeat("€", 600))
	done := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		label.Begin("", "endless", fmt.Sprint(syscall.Gettid()))
		close(done)
	}()
	<-done
	for i := range 5 {
		label.Counter("depth", float64(i)*1.5)
		outside()
		request := label.Begin("Network", "request", "GET /")
		inside()
		request.End()
	}
	label.Pause()
	label.Mark("", "hidden", "")
	label.Resume()
}

// cost prints the nanoseconds of a marker in the median burst. It rests between bursts, so that the ring never overflows.
func cost() {
	const bursts, each = 61, 5000
	var times []float64
	for range bursts {
		start := time.Now()
		for range each {
			label.Mark("Network", "request", "GET /index.html")
		}
		times = append(times, float64(time.Since(start))/each)
		time.Sleep(20 * time.Millisecond)
	}
	slices.Sort(times)
	fmt.Println("marker", times[bursts/2])
}
