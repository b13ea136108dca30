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
)

func TestGateOnOnePair(t *testing.T) {
	const base = "m;a 40000|m;b 40000|m;c 40000|m;d 40000|m;tiny 100"
	steady := Options{Noise: Defaults.Noise}
	for _, tc := range []struct {
		name, after string
		o           Options
		limit       float64
		want        Outcome
		blamed      string
	}{
		{"the same", base, Defaults, 0, Pass, ""},
		{"one grows a little", "m;a 44000|m;b 40000|m;c 40000|m;d 40000", Defaults, 0.05, CannotTell, "a"},
		{"the same on a steady machine", "m;a 44000|m;b 40000|m;c 40000|m;d 40000", steady, 0.05, Regression, "a"},
		{"below the limit", "m;a 44000|m;b 40000|m;c 40000|m;d 40000", Defaults, 0.11, Pass, ""},
		{"one grows by half", "m;a 60000|m;b 40000|m;c 40000|m;d 40000", Defaults, 0.05, Regression, "a"},
		{"the same on a busy machine", "m;a 60000|m;b 40000|m;c 40000|m;d 40000|- 90000 runnable", Defaults, 0.05, CannotTell, "a m"},
		{"more than a busy machine explains", "m;a 400000|m;b 40000|m;c 40000|m;d 40000|- 200000 runnable", Defaults, 0.05, Regression, "a m"},
		{"all grow", "m;a 48000|m;b 48000|m;c 48000|m;d 48000", Defaults, 0.05, CannotTell, ""},
		{"the same on a steady machine", "m;a 48000|m;b 48000|m;c 48000|m;d 48000", steady, 0.05, Regression, "a b c d m"},
		{"more than a machine explains", "m;a 80000|m;b 80000|m;c 80000|m;d 80000", Defaults, 0.05, Regression, "a b c d m"},
		{"one grows on a faster machine", "m;a 39600|m;b 36000|m;c 36000|m;d 36000", Defaults, 0.05, CannotTell, "a"},
		{"renamed", "m;z 40000|m;b 40000|m;c 40000|m;d 40000", Defaults, 0, Pass, ""},
		{"new", base + "|m;z 4000", Defaults, 0.05, Regression, "z"},
		{"too small to matter", base + "|m;tiny 300", Defaults, 0.01, Pass, ""},
		{"samples lost", "m;a 20000|m;b 32000|m;c 32000|m;d 40000|[unsampled] 36000", Defaults, 0, Pass, ""},
		{"more time with no stack", base + "|[unsampled] 80000", Defaults, 0.05, Regression, ""},
	} {
		v := Gate{Limit: tc.limit}.Judge(compare(t, summed(t, base), summed(t, tc.after), tc.o))
		if blamed := strings.Join(names(v.Functions), " "); v.Outcome != tc.want || blamed != tc.blamed {
			t.Errorf("%s: outcome %d for %q, want %d for %q", tc.name, v.Outcome, blamed, tc.want, tc.blamed)
		}
	}
}

// recorded is a recording of one thread that started so many seconds in.
func recorded(t *testing.T, second int, text string) *profile.Profile {
	p := profiletest.Parse(t, strings.ReplaceAll(text, "|", "\n"))
	p.Meta.Start, p.Meta.Duration = time.Unix(int64(second), 0), slices.Max(p.Processes[0].Threads[0].Samples.Time)
	return p
}

// inTurn compares n runs of each of two programs.
func inTurn(t *testing.T, kind calltree.Kind, n int, program func(side, run int) string) *Comparison {
	var sides [2]Runs
	for i := range 2 * n {
		sides[i%2] = append(sides[i%2], runsOf(kind, recorded(t, i, program(i%2, i/2)))...)
	}
	return compareSides(t, sides[0], sides[1], Defaults)
}

func TestGateOnWaits(t *testing.T) {
	const base = "m;work 1000|m;nap %d blocked"
	for _, tc := range []struct {
		name, after string
		kind        calltree.Kind
		pair, runs  Outcome
	}{
		{"the same", base, calltree.CPU, Pass, Pass},
		{"a wait grows tenfold", base + "|m;nap 900 blocked", calltree.CPU, CannotTell, Regression},
		{"the same in blocked time", base + "|m;nap 900 blocked", calltree.Blocked, CannotTell, Regression},
		{"the same in wall time", base + "|m;nap 900 blocked", calltree.Wall, CannotTell, Regression},
		{"the same on a busy machine", base + "|m;nap 900 blocked|- 3000 runnable", calltree.CPU, CannotTell, Regression},
		{"a wait grows by little of the run", base + "|m;nap 30 blocked", calltree.CPU, Pass, Pass},
		{"one more idle thread", base + "|thread 2 idle|idle 1100 blocked", calltree.CPU, Pass, Pass},
		{"a parent waits for a child that has no CPU", base + "|m;wait 2000 blocked|thread 2 child|- 2000 runnable", calltree.CPU, Pass, Pass},
	} {
		for n, want := range map[int]Outcome{1: tc.pair, 7: tc.runs} {
			c := inTurn(t, tc.kind, n, func(side, run int) string { return fmt.Sprintf([]string{base, tc.after}[side], 100+run%3) })
			if got := (Gate{Limit: 0.05, Waits: true}).Judge(c); got.Outcome != want {
				t.Errorf("%s, in %d runs: %+v, want outcome %d", tc.name, n, got, want)
			}
		}
	}
}

// The figures are Student's own, of hours of sleep under two drugs: t is 1.8608 apart and 4.0621 in pairs.
func TestMarginsAreThoseOfTheTTest(t *testing.T) {
	hours := [2][]float64{{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2}, {1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4}}
	for _, tc := range []struct {
		gap         int // between the first runs of the two sides, in seconds
		t, quantile float64
	}{{1, 4.0621, 3.690}, {100, 1.8608, 3.197}} {
		var sides [2]Runs
		for side := range sides {
			for run, h := range slices.Backward(hours[side]) {
				sides[side] = append(sides[side], runsOf(calltree.CPU, recorded(t, 2*run+side*tc.gap, fmt.Sprint("f ", 1000*(h+2))))...)
			}
		}
		c := compareSides(t, sides[0], sides[1], Defaults)
		if got := float64(c.Total.Delta) / float64(c.Total.Margin) * tc.quantile; c.Total.Delta != 1580*profile.Millisecond || math.Abs(got/tc.t-1) > 1e-3 {
			t.Errorf("with a gap of %d s, %+v makes t %.4f, want %v", tc.gap, c.Total, got, tc.t)
		}
	}
}

func TestNoisyRunsCannotPass(t *testing.T) {
	c := inTurn(t, calltree.CPU, 3, func(side, run int) string { return fmt.Sprint("f ", 600+400*((side+run)%3)) })
	if v := (Gate{Limit: 0.05}).Judge(c); c.Total.Delta != 0 || v.Outcome != CannotTell || v.Cause != TotalUncertain {
		t.Errorf("%+v gives %+v", c.Total, v)
	}
}

func TestATotalPastTheLimitNeverPasses(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		var sides [2]Runs
		var means [2]float64
		for side := range sides {
			n := 1 + random.IntN(4)
			for run := range n {
				text := ""
				for _, name := range []string{"m;a", "m;b", "m;c", "[unsampled]"} {
					ms := 200 + random.IntN(80)
					text, means[side] = fmt.Sprintf("%s%s %d|", text, name, ms), means[side]+float64(ms)/float64(n)
				}
				sides[side] = append(sides[side], runsOf(calltree.CPU, recorded(t, 2*run+side, text))...)
			}
		}
		limit := random.Float64() / 10
		if c := compareSides(t, sides[0], sides[1], Defaults); means[1] > means[0]*(1+limit) && (Gate{Limit: limit}).Judge(c).Outcome == Pass {
			t.Fatalf("from %v ms to %v ms passes a limit of %v", means[0], means[1], limit)
		}
	}
}

// The machine is a busy one: its speed wanders, differs from run to run, and has slow spells within a run.
func TestRatesOfSevenRunsInSimulation(t *testing.T) {
	const comparisons = 400
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := func(growth ...float64) (counts [3]int) {
		for range comparisons {
			level := 1.0
			c := inTurn(t, calltree.CPU, 7, func(side, _ int) (text string) {
				level *= 1 + 0.02*random.NormFloat64()
				speed := level * (1 + 0.03*random.ExpFloat64())
				for i, more := range growth {
					ms := 30 * (1 + more*float64(side)) * speed * (1 + 0.06*random.ExpFloat64())
					text += fmt.Sprintf("start;main;f%d %d|", i, int(ms+random.Float64()))
				}
				return text
			})
			counts[Gate{Limit: 0.05, Waits: true}.Judge(c).Outcome]++
		}
		t.Logf("a growth of %v: %d pass, %d cannot tell, %d regress", growth, counts[Pass], counts[CannotTell], counts[Regression])
		return counts
	}
	if same := outcomes(0, 0, 0, 0, 0); same[Regression] > comparisons/40 || same[Pass] < comparisons*34/40 {
		t.Error("unchanged code must regress at most 1 time in 40, and pass at least 34 times")
	}
	if min(outcomes(0.2, 0.2, 0.2, 0.2, 0.2)[Regression], outcomes(0, 0.3, 0, 0, 0)[Regression]) < comparisons*9/10 {
		t.Error("each growth must be found at least 9 times in 10")
	}
}
