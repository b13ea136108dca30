package calltree_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
)

func TestMain(m *testing.M) {
	// Defaults that the command line can override.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// drawProfile uses few names, so that recursion and shared paths are common.
func drawProfile(rt *rapid.T) string {
	frames := rapid.SliceOfN(rapid.SampledFrom([]string{
		"a{line=1}", "a{line=2}", "a{line=1 file=a.h}", "a{line=2 inline}", "b", "b{inline}", "c{lib=libc}", "[label]",
	}), 0, 12)
	var text strings.Builder
	for range rapid.IntRange(0, 30).Draw(rt, "samples") {
		text.WriteString(rapid.SampledFrom([]string{"", "", "", "", "", "thread 2 t\n", "process 3 p\n"}).Draw(rt, "start"))
		stack := strings.Join(frames.Draw(rt, "stack"), ";")
		if stack == "" {
			stack = "-"
		}
		fmt.Fprintln(&text, stack, rapid.IntRange(0, 5).Draw(rt, "weight"), rapid.SampledFrom([]string{"", "blocked", "runnable"}).Draw(rt, "state"))
	}
	return text.String()
}

type timesByName map[string]calltree.Times

// add counts one sample that passes through keys and, if last is not empty, ends there.
func (m timesByName) add(keys []string, last string, weight profile.Amount) {
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		t := m[key]
		t.Total += weight
		if key == last {
			t.Self += weight
		}
		m[key] = t
	}
}

type answers struct {
	Total, Threaded                           profile.Amount
	Samples                                   int
	Functions, Libs, Tree, Inverted, LinesOfA timesByName
}

func newAnswers() answers {
	return answers{Functions: timesByName{}, Libs: timesByName{}, Tree: timesByName{}, Inverted: timesByName{}, LinesOfA: timesByName{}}
}

func prefixes(names []string) (all []string) {
	for i := range names {
		all = append(all, strings.Join(names[:i+1], ";"))
	}
	return all
}

// reference walks every sample's stack, and clips by counting milliseconds.
func reference(p *profile.Profile, s calltree.Selection, through string, noInlines bool) answers {
	a := newAnswers()
	states := map[calltree.Kind][]profile.State{
		calltree.CPU: {profile.Running}, calltree.Blocked: {profile.Blocked},
		calltree.Wall: {profile.Running, profile.Blocked, profile.Runnable},
	}[s.Kind]
	for _, process := range p.Processes {
		for _, thread := range process.Threads {
			for i, end := range thread.Samples.Time {
				var weight profile.Amount
				for at := end - time.Duration(thread.Samples.Weight[i]); at < end; at += time.Millisecond {
					if at >= s.From && (s.To == 0 || at < s.To) {
						weight += profile.Millisecond
					}
				}
				names, libs, lines := innermostFirst(p, thread.Samples.Stack[i], noInlines)
				if weight == 0 || !s.Threads[thread] || !slices.Contains(states, thread.Samples.State[i]) ||
					(through != "" && !slices.Contains(names, through)) {
					continue
				}
				a.Total += weight
				a.Threaded += weight
				a.Samples++
				a.Functions.add(names, names[0], weight)
				a.Libs.add(libs, libs[0], weight)
				a.LinesOfA.add(lines, lines[0], weight)
				a.Inverted.add(prefixes(names), names[0], weight)
				slices.Reverse(names)
				a.Tree.add(prefixes(names), strings.Join(names, ";"), weight)
			}
		}
	}
	delete(a.Libs, "")
	delete(a.LinesOfA, "")
	return a
}

func innermostFirst(p *profile.Profile, id profile.StackID, noInlines bool) (names, libs, linesOfA []string) {
	if id == profile.None {
		return []string{calltree.NoStack}, []string{""}, []string{""}
	}
	for ; id != profile.None; id = p.Stacks[id].Caller {
		frame := p.Frames[p.Stacks[id].Frame]
		if noInlines && frame.InlineDepth > 0 && p.Stacks[id].Caller != profile.None {
			continue
		}
		f, lib, line := p.Funcs[frame.Func], "", ""
		if f.Lib != profile.None {
			lib = p.Libs[f.Lib].Name
		}
		if f.Name == "a" {
			line = fmt.Sprint(f.File, ":", frame.Line)
		}
		names, libs, linesOfA = append(names, f.Name), append(libs, lib), append(linesOfA, line)
	}
	return names, libs, linesOfA
}

func answer(rt *rapid.T, r *calltree.Result) answers {
	a := newAnswers()
	a.Total, a.Samples = r.Total, r.Samples
	for _, f := range r.ByFunction() {
		name := r.Functions[f.Function].Name
		a.Functions[name] = f.Times
		if name == "a" {
			for _, place := range r.ByLine(f.Function) {
				a.LinesOfA[fmt.Sprint(place.File, ":", place.Line)] = place.Times
			}
		}
	}
	for lib, times := range r.ByLib() {
		if times.Total > 0 {
			a.Libs[r.Profile.Libs[lib].Name] = times
		}
	}
	for _, process := range r.Profile.Processes {
		for _, thread := range process.Threads {
			for _, weight := range r.ThreadPaths(thread) {
				a.Threaded += weight
			}
		}
	}
	for tree, into := range map[calltree.Tree]timesByName{r.CallTree(): a.Tree, r.InvertedTree(): a.Inverted} {
		rows, cut := calltree.Flatten(tree, 0, 0)
		var paths []string
		for _, row := range rows {
			path := r.Functions[row.Function].Name
			if row.Parent != profile.None {
				path = paths[row.Parent] + ";" + path
			}
			paths = append(paths, path)
			into[path] = row.Times
		}
		if cut != 0 || len(into) != len(rows) {
			rt.Fatalf("%d rows for %d paths, and %d cut", len(rows), len(into), cut)
		}
	}
	return a
}

func TestQueriesMatchReference(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		p := profiletest.Parse(t, drawProfile(rt))
		noInlines := rapid.Bool().Draw(rt, "noInlines")
		index := calltree.New(p, calltree.Options{NoInlines: noInlines})
		bound := rapid.SampledFrom([]time.Duration{0, 0, 0, time.Millisecond, 7 * time.Millisecond, 20 * time.Millisecond})
		s := calltree.Selection{
			Kind: calltree.Kind(rapid.IntRange(0, 2).Draw(rt, "kind")),
			From: bound.Draw(rt, "from"), To: bound.Draw(rt, "to"),
			Threads: map[*profile.Thread]bool{},
		}
		for _, process := range p.Processes {
			for _, thread := range process.Threads {
				s.Threads[thread] = rapid.IntRange(0, 4).Draw(rt, "keep") < 4
			}
		}
		through := rapid.SampledFrom([]string{"", "", "c", "[label]"}).Draw(rt, "through")
		if through != "" {
			if s.Through, _ = index.FindFunctions(through); s.Through == nil {
				s.Through = []calltree.FunctionID{}
			}
		}
		if diff := cmp.Diff(reference(p, s, through, noInlines), answer(rt, index.Select(s))); diff != "" {
			rt.Fatalf("-reference +calltree:\n%s", diff)
		}
	})
}
