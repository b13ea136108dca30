package unwind_test

import (
	"slices"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/test/steptest"
)

func TestEveryInstructionOfGeneratedCode(t *testing.T) {
	for _, flag := range []string{"-fno-omit-frame-pointer", "-fomit-frame-pointer"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			path := compile(t, "gcc -O1 "+flag+" testdata/generated.c")
			labels := readFunctions(t, path)
			placeOf := func(label string) steptest.Place {
				return steptest.Place{Addr: addr.File(jit + labels[label].Value - labels["begin"].Value)}
			}
			result := step(t, path, false)
			if !result.Visited[placeOf("realigns")] {
				t.Error("never came to the last shape")
			}
			isUnclear := func(p steptest.Place) bool { return p.Path == "" && p.Addr >= placeOf("unclear").Addr }
			for _, d := range result.Differences {
				if d.False() || !slices.ContainsFunc(d.Want, isUnclear) {
					t.Error(d)
				}
			}
		})
	}
}
