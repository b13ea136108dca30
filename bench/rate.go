//go:build linux

package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/test/harness"
)

func init() { sections = append(sections, section{22, "rate", "10 kHz on every core", highRate}) }

func highRate(b *bench) {
	const hertz = 10_000
	if os.Geteuid() != 0 {
		b.Skipf("it needs root, for the rings")
	}
	s, skink := b.newScratch(), skinkWith(b, "skink", "--rate", strconv.Itoa(hertz))
	all, inner := skink.saveNamed(s, harness.Program(b, "busy", "-pthread"), strconv.Itoa(runtime.NumCPU()), strconv.Itoa(b.scaled(60_000, 500)))
	p := harness.Open(b, s.path(profileFile)).Profile()
	sampled, unsampled := runningTime(p)
	share := func(d time.Duration) float64 { return 100 * d.Seconds() / inner.cpu.Seconds() }
	lost := p.Meta.Quality.Lost["samples"]
	missing := share(max(inner.cpu-sampled, unsampled, time.Duration(lost)*time.Second/hertz))

	t := table{{"", "skink"}}
	t.add("Samples due, by the program's CPU time", fmt.Sprintf("%.0f", inner.cpu.Seconds()*hertz))
	t.add("Samples taken", fmt.Sprintf("%.0f", sampled.Seconds()*hertz))
	t.add("Counted as lost in a full ring", fmt.Sprint(lost))
	t.add("Stretches of throttling", fmt.Sprint(p.Meta.Quality.Lost["stretches in which the kernel throttled sampling"]))
	t.add("Time shown as "+event.Unsampled, fmt.Sprintf("%.3f%%", share(unsampled)))
	t.add("The profile's CPU time, of the program's", fmt.Sprintf("%.3f%%", share(sampled+unsampled)))
	t.add("skink's CPU time for each sample", fmt.Sprintf("%.1f µs", 1000*inMS(all.cpu-inner.cpu)/(sampled.Seconds()*hertz)))
	t.add("Wait from the end to named stacks", fmt.Sprintf("%.2f s", (all.end-inner.end).Seconds()))
	t.add("Peak memory", fmt.Sprintf("%.0f MB", all.peakMB()))
	t.print()
	b.judge("10 kHz on every core", "Under 0.1% lost", "%.3f%%", missing, 0.1)
	b.judge("10 kHz on every core", "All of it counted, to 0.01%", "%.3f%%", share(max(inner.cpu-sampled-unsampled, 0)), 0.01)
}

// runningTime splits a profile's CPU time into that of samples, and that which no sample stands for.
func runningTime(p *profile.Profile) (sampled, unsampled time.Duration) {
	for _, process := range p.Processes {
		for _, t := range process.Threads {
			for i, stack := range t.Samples.Stack {
				switch {
				case t.Samples.State[i] != profile.Running:
				case p.Funcs[p.Frames[p.Stacks[stack].Frame].Func].Name == event.Unsampled:
					unsampled += time.Duration(t.Samples.Weight[i])
				default:
					sampled += time.Duration(t.Samples.Weight[i])
				}
			}
		}
	}
	return sampled, unsampled
}
