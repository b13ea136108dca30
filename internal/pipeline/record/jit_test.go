package record

import (
	"slices"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

func TestSnapshotsNameEarlierSamplesThroughATrim(t *testing.T) {
	r := New(Config{Loader: loader.NewDisk(loader.DiskOptions{Sysroot: t.TempDir()})})
	task := event.Task{PID: 7, TID: 7}
	r.Map(&event.Map{Task: task, Start: 0x1000, End: 0x2000})
	sample := func(at time.Duration, pc addr.Runtime) {
		stack := r.Unwind(&event.Snapshot{Task: task, Taken: at, Callers: []addr.Runtime{pc}})
		r.Sample(event.Sample{Time: at, Task: task, Weight: 1, Stack: stack})
	}
	leaves := func(p *profile.Profile) (names []string) {
		for _, stack := range p.Processes[0].Threads[0].Samples.Stack {
			names = append(names, p.Funcs[p.Frames[p.Stacks[stack].Frame].Func].Name)
		}
		return names
	}

	sample(1, 0x1300)
	sample(5, 0x1100)
	r.Profile.DropSamplesBefore(3)
	r.Release(3)
	r.Places.AddSnapshot(7, 0, 10, []byte("1100 10 first\n"))
	sample(15, 0x1100)
	sample(16, 0x1200)
	if got, want := leaves(r.Snapshot(r.Profile.Clone()).Name(nil)), []string{"first", "first", jit.Unnamed}; !slices.Equal(got, want) {
		t.Errorf("a profile saved midway has %q, want %q", got, want)
	}
	r.Places.AddSnapshot(7, 0, 20, []byte("1100 10 second\n1200 10 late\n"))
	sample(25, 0x1100)
	if got, want := leaves(r.Finish(nil)), []string{"first", jit.Unnamed, "late", "second"}; !slices.Equal(got, want) {
		t.Errorf("the profile has %q, want %q", got, want)
	}
}
