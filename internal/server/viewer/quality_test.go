package viewer

import (
	"slices"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
)

func TestProblemsComeByTheTimeThatTheyAffect(t *testing.T) {
	v := knownViewer(t)
	v.profile.Meta.Quality = profile.Quality{Walks: 100, Incomplete: map[string]int64{"rare": 1}, Lost: map[string]int64{"samples": 100}}
	v.profile.Libs[0].Symbols, v.profile.Libs[0].SymbolHint = profile.SymbolsDebugInfo, "it was built with -gsplit-dwarf"
	got := list(v.problems(v.measures[0]), func(p problem) string { return p.Title })
	want := []string{"Incomplete debug information for app", "Lost: samples (100)", "No symbols for libc", "1% of stacks are incomplete: rare"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAdviceStartsAsASentenceAndKeepsFileNames(t *testing.T) {
	for hint, want := range map[string]string{
		"it is stripped":     "It is stripped",
		"app is stripped":    "app is stripped",
		"bin/app is missing": "bin/app is missing",
	} {
		if got := symbolAdvice(&profile.Lib{Name: "app", SymbolHint: hint}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
