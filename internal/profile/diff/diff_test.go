package diff

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
	"github.com/skink-profiler/skink/test/testenv"
)

func runsOf(kind calltree.Kind, profiles ...*profile.Profile) (runs Runs) {
	for _, p := range profiles {
		runs = append(runs, calltree.New(p, calltree.Options{}).Select(calltree.Selection{Kind: kind}))
	}
	return runs
}

func compareSides(t *testing.T, before, after Runs, o Options) *Comparison {
	t.Helper()
	c, err := Compare(before, after, o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func compare(t *testing.T, before, after *profile.Profile, o Options) *Comparison {
	t.Helper()
	return compareSides(t, runsOf(calltree.CPU, before), runsOf(calltree.CPU, after), o)
}

// grown returns the functions that a gate blames or suspects.
func grown(c *Comparison, limit float64) []string {
	return names(Gate{Limit: limit}.judgeFunctions(c).Functions)
}

func names(functions []*Function) (list []string) {
	for _, f := range functions {
		list = append(list, f.Name)
	}
	return list
}

// summed is profiletest.Parse for lines that each stand for many samples.
func summed(t *testing.T, text string) *profile.Profile {
	p := profiletest.Parse(t, strings.ReplaceAll(text, "|", "\n"))
	p.Meta.Sampler = profile.SamplerFolded
	return p
}

func TestStableNames(t *testing.T) {
	p := &profile.Profile{Libs: []profile.Lib{{CodeID: "rebuilt"}, {CodeID: "same"}}}
	for f, want := range map[calltree.Function]string{
		{Name: "f.isra.0"}: "f", {Name: "f.constprop.0.isra.1.cold"}: "f", {Name: "f.cold.1"}: "f", {Name: "f.llvm.123"}: "f",
		{Name: "f.__uniq.12.llvm.3"}: "f", {Name: "a::f(int) [clone .isra.0] [clone .cold]"}: "a::f(int)",
		{Name: "f(int) (.llvm.9)"}: "f(int)", {Name: "a::f::h0123456789abcdef"}: "a::f",
		{Name: "main.cold", File: "main.go"}: "main.cold", {Name: "main.coldStart"}: "main.coldStart", {Name: "a..cold"}: "a..cold",
		{Name: "json.part"}: "json.part", {Name: "main.f.func1.2"}: "main.f.func1.2",
		{Name: "libc++.so+0x1f0"}: "libc++.so+[unnamed]", {Name: "libz.so+0x1f0", Lib: 1}: "libz.so+0x1f0",
	} {
		if got := stableName(p, f, map[string]bool{"same": true}); got != want {
			t.Errorf("%s becomes %s, want %s", f.Name, got, want)
		}
	}
}

func TestTotalsCountRecursionAndClonesOnce(t *testing.T) {
	c := compare(t, summed(t, "main;f;f.cold 3|main;f;g;f 4|main;g 5"), summed(t, "main;f.isra.0 9"), Defaults)
	f := c.Functions[slices.Index(names(c.Functions), "f")]
	if f.Self.Before != 7*profile.Millisecond || f.Total.Before != 7*profile.Millisecond || f.Total.After != 9*profile.Millisecond {
		t.Errorf("got %+v, want 7 ms before and 9 ms after", f)
	}
}

func TestEventsAreComparedByCount(t *testing.T) {
	before, after := summed(t, "a 4000"), summed(t, "a 4000")
	before.Meta.Measure = profile.Measure{Name: "faults", Unit: profile.Count, Period: 10}
	after.Meta.Measure = profile.Measure{Name: "faults", Unit: profile.Count, Period: 20}
	if f := compare(t, before, after, Defaults).Functions[0]; f.Self.Delta != 0 {
		t.Errorf("as many faults in both, but got %+v", f.Self)
	}
}

// poisson records functions that allocate so many samples' worth in turn, each sample at a random distance from the last.
func poisson(random *rand.Rand, samples ...float64) *calltree.Result {
	const period = 512 << 10
	b, thread := profile.NewBuilder(), &profile.Thread{}
	b.Profile.Meta = profile.Meta{Interval: time.Millisecond, OtherMeasures: []profile.Measure{{Name: "alloc_space", Unit: profile.Bytes, Period: period}}}
	for i, left := range samples {
		stack := b.Stack(profile.None, b.Label(fmt.Sprint("f", i), profile.CategoryUser))
		for left -= random.ExpFloat64(); left > 0; left -= random.ExpFloat64() {
			thread.AppendSum(1, stack, period, profile.Running, time.Millisecond)
		}
	}
	b.Profile.Processes = []*profile.Process{{Threads: []*profile.Thread{thread}}}
	return calltree.New(b.Profile, calltree.Options{}).Select(calltree.Selection{Measure: 1})
}

func TestSamplesAtRandomDistancesRaiseFewFalseAlarms(t *testing.T) {
	random, alarms, found := rand.New(rand.NewPCG(1, 2)), 0, 0
	regressions := func(first float64) int {
		c := compareSides(t, Runs{poisson(random, 300, 300, 300)}, Runs{poisson(random, first, 300, 300)}, Defaults)
		if (Gate{}).Judge(c).Outcome == Regression {
			return 1
		}
		return 0
	}
	for range 200 {
		alarms, found = alarms+regressions(300), found+regressions(450)
	}
	if alarms > 4 || found < 180 {
		t.Errorf("of 200 pairs, %d false alarms, and +50%% found in %d", alarms, found)
	}
}

// workload is a program that calls each function in turn, so many times, on a machine whose speed varies by up to 8%.
type workload struct {
	ms     []float64 // each function's time
	rounds int
	noise  float64 // of each function's time in one run
	heavy  int     // a sample weighs up to this many intervals
}

func (w workload) record(random *rand.Rand, growth float64) *profile.Profile {
	b := profile.NewBuilder()
	b.Profile.Meta.Interval = time.Millisecond
	root, speed := b.Stack(profile.None, b.Label("main", profile.CategoryUser)), 0.92+0.16*random.Float64()
	stacks, each := make([]profile.StackID, len(w.ms)), make([]float64, len(w.ms))
	for i, ms := range w.ms {
		stacks[i] = b.Stack(root, b.Label(fmt.Sprint("f", i), profile.CategoryUser))
		each[i] = ms * speed * (1 + w.noise*random.NormFloat64()) / float64(w.rounds)
	}
	each[0] *= 1 + growth
	thread, left := &profile.Thread{}, random.Float64()
	for range w.rounds {
		for i, stack := range stacks {
			for left -= each[i]; left < 0; {
				weight := 1 + random.IntN(w.heavy)
				thread.AppendSum(0, stack, profile.Amount(weight)*profile.Millisecond, profile.Running, time.Duration(weight)*time.Millisecond)
				// Where calls are short, the program drifts against the clock between two samples.
				left += float64(weight) + min(1, float64(w.rounds)/5000)*(random.Float64()-0.5)
			}
		}
	}
	b.Profile.Processes = []*profile.Process{{Threads: []*profile.Thread{thread}}}
	return b.Profile
}

func TestRatesInSimulation(t *testing.T) {
	testenv.Slow(t)
	even := func(n int, ms float64) []float64 { return slices.Repeat([]float64{ms}, n) }
	var zipf []float64
	for i := range 300 {
		zipf = append(zipf, 600/float64(i+1))
	}
	const noise = 0.015 / math.Sqrt2
	for name, tc := range map[string]struct {
		workload
		growth float64
		pairs  int // many where the rate lies near the limit
	}{
		"long calls":       {workload{even(5, 600), 3, noise, 1}, 0.10, 2000},
		"short calls":      {workload{even(5, 600), 6000, noise, 1}, 0.50, 100},
		"300 functions":    {workload{zipf, 200, noise, 1}, 0.50, 100},
		"weighted samples": {workload{even(5, 4000), 6000, noise, 20}, 0.50, 100},
		"a noisy machine":  {workload{even(40, 200), 1, 0.05, 1}, 0.60, 100},
	} {
		pairs := tc.pairs
		random, alarms, found := rand.New(rand.NewPCG(1, 2)), 0, 0
		for range pairs {
			before := tc.record(random, 0)
			if len(grown(compare(t, before, tc.record(random, 0), Defaults), 0)) > 0 {
				alarms++
			}
			if slices.Contains(grown(compare(t, before, tc.record(random, tc.growth), Defaults), 0.05), "f0") {
				found++
			}
		}
		t.Logf("%s: of %d pairs, %d false alarms; +%.0f%% found in %d", name, pairs, alarms, 100*tc.growth, found)
		if alarms > pairs*3/100 || found < pairs*90/100 {
			t.Errorf("%s: want at most 3%% false alarms, and at least 90%% found", name)
		}
	}
}
