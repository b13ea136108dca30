//go:build linux

package session

import (
	"math"
	"os"
	"testing"

	"github.com/skink-profiler/skink/internal/source/event"
)

func TestForkOfAChildThatWasFoundGoneIsStillWaitedFor(t *testing.T) {
	parent, stranger := event.Task{PID: math.MaxInt32, TID: math.MaxInt32}, event.Task{PID: 1, TID: 1}
	living := event.Task{PID: os.Getpid(), TID: os.Getpid()}
	for from, wantOver := range map[event.Task]bool{parent: false, stranger: true} {
		f := newFamily(Options{System: true})
		f.children[parent.PID], f.announced = true, true
		f.waiting.Store(true)
		if f.isOver(event.Now() - 1) {
			t.Fatal("it is over before the parent's events have come")
		}
		f.fork(from, living)
		if over := f.isOver(event.Now() + 1); over != wantOver {
			t.Errorf("after a fork by %d, over is %v", from.PID, over)
		}
	}
}
