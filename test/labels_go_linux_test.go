package test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/test/harness"
)

func TestGoLabels(t *testing.T) {
	t.Parallel()
	program := goProgram(t, "golabels", stripGo, "CGO_ENABLED=0")
	inEachWay(t, allWays[1:], func(t *testing.T, w way) {
		recording := w.record(t, program)
		stacks := recording.Stacks().Without(profile.IncompleteStack)
		const b, c = "main.a;B;main.a.func2", "main.a.func2;C*;main.a.func2.1"
		for leaf, labels := range map[string][]string{
			"main.underB":    {b},
			"main.underBC":   {b, c},
			"main.underLong": {"main.a;x" + strings.Repeat("é", 63) + ";main.underLong"},
		} {
			stacks.WantAtLeast(leaf, 5)
			for _, label := range labels {
				stacks.With(leaf).Without(label).WantNone("these lack " + label)
			}
		}
		stacks.WantAtLeast("C0", 2)
		stacks.WantAtLeast("C1", 2)
		stacks.With("main.underB").With("C*").WantNone("C has not begun")
		stacks.With("runtime.gopanic").WantAtLeast("main.underNone", 50)
		stacks.With("runtime.Goexit").WantAtLeast("main.underNone", 50)
		stacks.With("github.com/*").WantNone("a label stands for its package's frames")
		recording.Stacks("--time", "blocked").With("main.doze").WantAtLeast("main.main;Dozing;main.doze", 100)
		recording.Stacks("--stacks", "labels").WantAtLeast("B;C0", 2)
		for _, label := range []string{"B", "C*", "x*"} {
			stacks.With("main.underNone").With(label).WantNone("the label's scope has ended")
		}
	})
}

func TestGoLabelsInABacktrace(t *testing.T) {
	t.Parallel()
	p := startReady(t, goProgram(t, "golabels", stripGo, "CGO_ENABLED=0"), "wait")
	want := regexp.MustCompile(`main\.read at .*\n.* label  inner at .*main\.go:\d+\n.* main\.wait\.func1 at .*\n.* label  outer at .*main\.go:\d+\n.* main\.wait at `)
	if text := harness.Output(t, "backtrace", "-p", p.pid); !want.MatchString(text) {
		t.Errorf("want each label right below its caller:\n%s", text)
	}
}
