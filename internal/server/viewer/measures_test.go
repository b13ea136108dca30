package viewer

import (
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
)

var (
	heap  = profile.Measure{Name: "heap", Unit: profile.Bytes, Period: 100}
	delay = profile.Measure{Name: "delay"}
	locks = profile.Measure{Name: "locks", Unit: profile.Count, Period: 1}
)

// withMeasures makes a profile of 8 ms. Each other measure has one sample of a weight, on the first stack, at 5 ms.
func withMeasures(t *testing.T, weight profile.Amount, others ...profile.Measure) *profile.Profile {
	p := profiletest.Parse(t, "main;grow{file=a.c line=2 addr=0x10} 2\nmain 6")
	p.Meta.OtherMeasures = others
	thread := p.Processes[0].Threads[0]
	for i, m := range others {
		state := profile.Running
		if m == delay {
			state = profile.Blocked
		}
		thread.Table(profile.MeasureID(i+1)).Append(5*time.Millisecond, thread.Samples.Stack[0], weight, state)
	}
	return p
}

func TestEveryQueryFollowsTheMeasure(t *testing.T) {
	v := newViewer(t, withMeasures(t, 3000, heap, delay, locks), withMeasures(t, 1000, delay, heap))
	v.baselineName = "before"
	v.check(t, [][3]string{
		{"profile", "measures.title", "[CPU time Blocked time Wall time heap delay locks]"},
		{"profile", "measures.measure measures.time", "[   1 2 3] [ blocked wall   ]"},
		{"profile", "quantity unit processes.threads.cpu", "nanoseconds ms [[8]]"},
		{"profile?measure=1", "quantity samples duration interval processes.threads.cpu baseline", "bytes 1 8 1 [[3000]] before"},
		{"profile?measure=3", "quantity unit baseline quality.problems.title", "count locks  [The baseline has no locks]"},
		{"tree", "total", "8"},
		{"tree?measure=1", "total nodes.total", "3000 [3000]"},
		{"tree?measure=1&to=4", "total", "0"},
		{"tree?measure=2", "total", "0.003"},
		{"tree?measure=2&time=cpu", "total", "0"},
		{"functions?measure=1&limit=1", "functions.name functions.self", "[grow] [3000]"},
		{"neighbours?measure=1&fn=<grow>", "callers.total", "[3000]"},
		{"source?measure=1&fn=<grow>", "lines.self", "[3000]"},
		{"assembly?measure=1&fn=<grow>", "instructions.self", "[3000]"},
		{"timeline?measure=1&rows=0&buckets=4", "rows.cpu.load", "[[[0 0 3000 0]]]"},
		{"chart?measure=1&buckets=4", "boxes.start", "[4 4]"},
		{"flame?measure=1", "boxes.total boxes.before", "[3000 3000] [1000 1000]"},
		{"flame?measure=2", "boxes.before", "[0.001 0.001]"},
		{"flame?measure=3", "boxes.before", "[<nil> <nil>]"},
	})
}

func TestSummedBytesHaveNoTimeline(t *testing.T) {
	p := withMeasures(t, 3000, heap, delay)
	p.Meta.Sampler = profile.SamplerPprof
	newViewer(t, p, nil).check(t, [][3]string{
		{"profile", "duration", "8"},
		{"profile?measure=1", "duration", "0"},
		{"profile?measure=2", "duration", "5"},
		{"chart?measure=1&to=8", "boxes", "[]"},
	})
}
