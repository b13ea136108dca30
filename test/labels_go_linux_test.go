package test

import (
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
)

func TestGoLabels(t *testing.T) {
	t.Parallel()
	program := goProgram(t, "golabels", stripGo, "CGO_ENABLED=0")
	inEachWay(t, allWays[1:], func(t *testing.T, w way) {
		stacks := w.record(t, program).Stacks().Without(profile.IncompleteStack)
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
		for _, label := range []string{"B", "C*", "x*"} {
			stacks.With("main.underNone").With(label).WantNone("the label's scope has ended")
		}
	})
}
