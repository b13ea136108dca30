//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/outfile"
	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/test/harness"
)

func init() {
	sections = append(sections, section{75, "view", "The viewer's answers, through HTTP", view})
}

const (
	viewProcesses = 2000
	viewFunctions = 20_000
	viewRounds    = 5
)

// viewQueries take a number that differs each round, so that no answer is cached.
var viewQueries = [][2]string{
	{"A range", "path?from=%d"},
	{"Half the threads", "path?threads=%d-1000"},
	{"A search", "path?q=function_%d"},
	{"An inversion", "path?inverted=1&from=%d.5"},
	{"A flame graph", "flame?from=%d.25"},
	{"The function list", "functions?from=%d.75"},
	{"A stack chart", "chart?from=%d.125"},
	{"The timeline of all threads", "timeline?rows=0-1999&from=%d"},
	{"Merging a function", "path?tx=m%d"},
	{"An inversion after that", "path?inverted=1&tx=m%d"},
}

func view(b *bench) {
	t := table{{""}, {"Stacks"}, {"From the command to the first tree"}}
	for _, query := range viewQueries {
		t.add(query[0])
	}
	t.add("Resident memory")
	for _, samples := range []int{b.scaled(1_000_000, 20_000), b.scaled(10_000_000, 40_000)} {
		for row, cell := range viewColumn(b, samples) {
			t[row] = append(t[row], cell)
		}
	}
	t.print()
}

func viewColumn(b *bench, samples int) []string {
	s, p := b.newScratch(), buildLikeProfile(samples)
	defer s.remove()
	out, err := outfile.Create(s.path("profile.json.gz"))
	b.check(err)
	b.check(format.Save(out, p))
	cells := []string{fmt.Sprintf("%d samples", samples), fmt.Sprint(len(p.Stacks))}

	server, start := harness.NewProgram(b, b.skink, "view", "-n", out.Path), time.Now()
	url := server.LaunchUntil("http://") + "api/"
	var overview struct{ Samples, Busiest int }
	b.check(json.Unmarshal(askViewer(b, url+"profile"), &overview))
	askViewer(b, fmt.Sprint(url, "path?threads=", overview.Busiest))
	cells = append(cells, fmt.Sprintf("%.2f s", time.Since(start).Seconds()))
	if overview.Samples != samples {
		b.Errorf("the viewer has %d samples of %d", overview.Samples, samples)
	}
	for _, query := range viewQueries {
		var taken series
		before := cpuMilliseconds(b, server.Process.Pid)
		for round := 1; round <= viewRounds; round++ {
			start := time.Now()
			askViewer(b, url+fmt.Sprintf(query[1], round))
			taken = append(taken, time.Since(start).Seconds()*1000)
		}
		cells = append(cells, fmt.Sprintf("%.0f ms (at most %.0f; CPU %d)", taken.median(), slices.Max(taken),
			(cpuMilliseconds(b, server.Process.Pid)-before)/viewRounds))
	}
	cells = append(cells, fmt.Sprintf("%.0f MB", residentMB(b, server.Process.Pid)))
	b.check(server.Process.Signal(os.Interrupt))
	server.Exits(0)
	return cells
}

func cpuMilliseconds(b *bench, pid int) int {
	const millisecondsPerTick = 10
	_, stat, _ := strings.Cut(string(harness.ReadFile(b, fmt.Sprintf("/proc/%d/stat", pid))), ") ")
	var user, system int
	_, err := fmt.Sscan(strings.Join(strings.Fields(stat)[11:13], " "), &user, &system)
	b.check(err)
	return (user + system) * millisecondsPerTick
}

func askViewer(b *bench, url string) []byte {
	response, err := http.Get(url)
	b.check(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		b.Fatalf("%s: %v: %.200s", url, err, body)
	}
	return body
}

// buildLikeProfile has many short processes, and stacks some 30 deep of which a few are hot. There is
// a stack for every two samples, up to two million, and nearly all differ in their functions.
func buildLikeProfile(samples int) *profile.Profile {
	random, builder := rand.New(rand.NewPCG(1, 2)), profile.NewBuilder()
	p, lib := builder.Profile, builder.Lib(profile.Lib{Name: "compiler"})
	for i := range viewFunctions {
		f := builder.Func(profile.Func{Name: fmt.Sprintf("pass::function_%d(tree_node*, int)", i), Lib: lib, File: fmt.Sprintf("/src/file_%d.cc", i/20)})
		builder.Frame(profile.Frame{Func: f, Address: addr.Rel(i), Symbol: profile.None, Line: 1, Category: profile.CategoryUser})
	}
	skewed := func(n int) int { return int(float64(n) * random.Float64() * random.Float64()) }
	builder.Stack(profile.None, 0)
	for len(p.Stacks) < min(samples/2, 2_000_000) {
		stack := profile.StackID(random.IntN(len(p.Stacks)))
		for range 1 + random.IntN(6) {
			stack = builder.Stack(stack, profile.FrameID(skewed(viewFunctions)))
		}
	}
	each := time.Duration(samples/viewProcesses) * time.Millisecond
	for i := range viewProcesses {
		start := time.Duration(i) * each / 8
		thread := &profile.Thread{TID: i + 1, Name: "compiler", Start: start, End: start + each}
		for at := start + time.Millisecond; at <= thread.End; at += time.Millisecond {
			thread.Samples.Append(at, profile.StackID(skewed(len(p.Stacks))), profile.Millisecond, profile.Running)
		}
		p.Processes = append(p.Processes, &profile.Process{PID: i + 1, Name: "compiler", Start: start, End: thread.End, Threads: []*profile.Thread{thread}})
		p.Meta = profile.Meta{Product: "build", Start: time.Unix(1e9, 0), Duration: thread.End, Interval: time.Millisecond, Symbolicated: true}
	}
	return p
}
