package calltree_test

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
	"github.com/skink-profiler/skink/test/testenv"
)

func index(t *testing.T, text string) *calltree.Index {
	return calltree.New(profiletest.Parse(t, text), calltree.Options{})
}

func TestWhichFuncsAreOneFunction(t *testing.T) {
	for _, tc := range []struct {
		name, text string
		want       []int64 // self times
	}{
		{"one symbol with lines in two files", "f{file=a.c symbol=16} 1\nf{file=a.h symbol=16} 2", []int64{3}},
		{"two static functions", "f{file=a.c symbol=16} 1\nf{file=b.c symbol=32} 2", []int64{2, 1}},
		{"real and inlined", "f{file=a.c symbol=16} 1\ng{symbol=32};f{file=a.h symbol=32 inline} 2", []int64{3, 0}},
		{"a cold part", "f{file=a.c symbol=16} 1\nf{file=a.h symbol=32} 2\nf{file=a.c symbol=32} 4", []int64{7}},
		{"no symbols", "f{file=a.c} 1\nf{file=b.c} 2", []int64{3}},
		{"two libraries", "f{lib=a} 1\nf{lib=b} 2", []int64{2, 1}},
	} {
		var got []int64
		for _, f := range index(t, tc.text).Select(calltree.Selection{}).ByFunction() {
			got = append(got, int64(f.Self/profile.Millisecond))
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: self times %v; want %v", tc.name, got, tc.want)
		}
	}
}

func TestOtherCPUTimeIsNoThread(t *testing.T) {
	p := profiletest.Parse(t, "process 10 a\nthread 10 a\nf 1\nthread 11 rest\nf 2\nprocess 20 b\nthread 21 rest\nf 4")
	p.Processes[0].Threads[1].Name, p.Processes[1].Threads[0].Name = profile.RestThread, profile.RestThread
	if r := calltree.New(p, calltree.Options{}).Select(calltree.Selection{}); r.Threads != 1 || r.Processes != 2 || r.Total != 7*profile.Millisecond {
		t.Errorf("%v from %d threads in %d processes; want 7ms from 1 in 2", r.Total, r.Threads, r.Processes)
	}
}

func TestFindFunctions(t *testing.T) {
	x := index(t, "main;parse;parse_line(int);parse_line(char const*) const;ns::Lexer::advance() 1\n- 1")
	for query, want := range map[string]string{
		"parse":           "parse",
		"parse_line(int)": "parse_line(int)",
		"parse_line":      "parse_line(int)|parse_line(char const*) const",
		"Lexer":           "ns::Lexer::advance()",
		"[no stack]":      "[no stack]",
		"stack":           `no function matches "stack"; a profile holds only the functions that were sampled`,
		"advnace":         `no function matches "advnace"; close to it: ns::Lexer::advance`,
		"PARSE":           `no function matches "PARSE"; close to it: parse, parse_line`,
	} {
		ids, err := x.FindFunctions(query)
		var got []string
		for _, id := range ids {
			got = append(got, x.Functions[id].Name)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if got := strings.Join(got, "|"); got != want {
			t.Errorf("FindFunctions(%q) = %s; want %s", query, got, want)
		}
	}
}

func TestWithoutParameters(t *testing.T) {
	for name, want := range map[string]string{
		"f(void (*)(int)) const":                  "f",
		"f(int) [clone .cold]":                    "f",
		"(anonymous namespace)::f(int)":           "(anonymous namespace)::f",
		"(anonymous namespace)::f":                "(anonymous namespace)::f",
		"f(int)::{lambda()#1}::operator()(int) &": "f(int)::{lambda()#1}::operator()",
		"T::operator()":                           "T::operator()",
		"main.(*T).run":                           "main.(*T).run",
		"odd)":                                    "odd)",
	} {
		if got := calltree.WithoutParameters(name); got != want {
			t.Errorf("WithoutParameters(%q) = %q; want %q", name, got, want)
		}
	}
}

func TestFlattenKeepsTheHeaviest(t *testing.T) {
	r := index(t, "m;a;x 1\nm;a;y 5\nm;b 4\nn 2").Select(calltree.Selection{})
	for _, tc := range []struct {
		limit int
		least profile.Amount
		want  string
	}{
		{0, 0, "m0 a1 y2 x2 b1 n0 cut 0"},
		{4, 0, "m0 a1 y2 b1 cut 2"},
		{0, 2 * profile.Millisecond, "m0 a1 y2 b1 n0 cut 1"},
	} {
		rows, cut := calltree.Flatten(r.CallTree(), tc.limit, tc.least)
		got := ""
		for _, row := range rows {
			got += fmt.Sprintf("%s%d ", r.Functions[row.Function].Name, row.Depth)
		}
		if got += fmt.Sprint("cut ", cut); got != tc.want {
			t.Errorf("Flatten(%d, %v) = %s; want %s", tc.limit, tc.least, got, tc.want)
		}
	}
}

// A sample at every level of a deep recursion makes any samples × depth step take minutes.
func TestDeepRecursion(t *testing.T) {
	testenv.Slow(t)
	const depth = 300_000
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	b, thread := profile.NewBuilder(), &profile.Thread{}
	b.Profile.Processes = []*profile.Process{{Threads: []*profile.Thread{thread}}}
	frame, stack := b.Label("f", profile.CategoryUser), profile.StackID(profile.None)
	for i := range depth {
		stack = b.Stack(stack, frame)
		thread.Samples.Append(time.Duration(i+1), stack, 1, profile.Running)
	}
	r := calltree.New(b.Profile, calltree.Options{}).Select(calltree.Selection{})
	want := calltree.Times{Self: depth, Total: depth}
	f := r.ByFunction()[0]
	if line := r.ByLine(f.Function)[0]; f.Times != want || line.Times != want {
		t.Errorf("function %v, line %v; want %v", f.Times, line.Times, want)
	}
	for _, tree := range []calltree.Tree{r.CallTree(), r.InvertedTree()} {
		rows, _ := calltree.Flatten(tree, 0, 0)
		if len(rows) != depth {
			t.Fatalf("%T has %d rows; want %d", tree, len(rows), depth)
		}
		for i, row := range rows {
			if row.Depth != i || row.Total != profile.Amount(depth-i) {
				t.Fatalf("%T: row %d is %+v", tree, i, row)
			}
		}
	}
}

// BenchmarkQueries runs on ten million samples, a million stacks and two thousand processes.
func BenchmarkQueries(b *testing.B) {
	random, builder := rand.New(rand.NewPCG(1, 2)), profile.NewBuilder()
	p, lib := builder.Profile, builder.Lib(profile.Lib{Name: "app"})
	for len(p.Stacks) < 1_000_000 {
		caller := profile.StackID(random.IntN(len(p.Stacks)+1) - 1)
		builder.Stack(caller, builder.Native(lib, addr.Rel(random.IntN(20_000)), profile.CategoryUser))
	}
	for range 2000 {
		thread := &profile.Thread{}
		for i := range 5000 {
			thread.Samples.Append(time.Duration(i+1), profile.StackID(random.IntN(len(p.Stacks))), 1, profile.Running)
		}
		p.Processes = append(p.Processes, &profile.Process{Threads: []*profile.Thread{thread}})
	}
	x := calltree.New(p, calltree.Options{})
	r := x.Select(calltree.Selection{})
	run := func(name string, query func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				query()
			}
		})
	}
	run("index", func() { calltree.New(p, calltree.Options{}) })
	run("select", func() { x.Select(calltree.Selection{}) })
	run("functions", func() { r.ByFunction() })
	run("tree", func() { calltree.Flatten(r.CallTree(), 500, 0) })
	run("inverted", func() { calltree.Flatten(r.InvertedTree(), 500, 0) })
}
