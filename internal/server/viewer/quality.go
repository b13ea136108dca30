package viewer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
)

// leastUnnamedShare is the part of the CPU time from which a module's missing symbols matter.
const leastUnnamedShare = 0.01

type problem struct {
	Title  string `json:"title"`
	Detail string `json:"detail"`
	Advice string `json:"advice"`
}

const inspectAdvice = "Check the caller's unwind tables with skink inspect."

// incompleteAdvice is by the unwinder's reasons.
var incompleteAdvice = map[string]string{
	"no unwind information":  "Build with -fasynchronous-unwind-tables or -fno-omit-frame-pointer, and give assembly .cfi directives.",
	"bad unwind information": inspectAdvice,
	"bad return address":     inspectAdvice,
}

func (s *subject) problems() []problem {
	quality, all := &s.profile.Meta.Quality, []problem{}
	for _, reason := range largestFirst(quality.Incomplete) {
		n := quality.Incomplete[reason]
		all = append(all, problem{
			fmt.Sprintf("%s of stacks are incomplete: %s", percent(float64(n)/float64(max(quality.Walks, n))), reason),
			fmt.Sprintf("%d of %d stacks lack their outer frames, and hang under %s.", n, quality.Walks, profile.IncompleteStack),
			cmp.Or(incompleteAdvice[reason], "Their inner frames are right, so the inverted tree still shows where their time went."),
		})
	}
	for _, kind := range largestFirst(quality.Lost) {
		all = append(all, problem{
			fmt.Sprintf("Lost: %s (%d)", kind, quality.Lost[kind]),
			"What was lost is in none of the figures.",
			"If the recorder fell behind, record again at a lower rate (-r) or on a quieter machine.",
		})
	}
	all = append(all, s.unnamedLibs()...)
	for _, note := range quality.Notes {
		all = append(all, problem{"Note", note, ""})
	}
	return all
}

func (s *subject) unnamedLibs() (all []problem) {
	r := s.result(selection{})
	times, unnamed := r.ByLib(), map[int]int64{}
	for id := range s.profile.Libs {
		if s.profile.Libs[id].LacksSymbols() && float64(times[id].Self) >= leastUnnamedShare*float64(r.Total) {
			unnamed[id] = int64(times[id].Self)
		}
	}
	for _, id := range largestFirst(unnamed) {
		lib, lack := &s.profile.Libs[id], "No symbols for "
		if lib.Symbols == profile.SymbolsExports {
			lack = "Only exported symbols for "
		}
		all = append(all, problem{
			lack + lib.Name,
			fmt.Sprintf("Its code takes %s of the total, and shows as addresses where names are missing.", percent(float64(unnamed[id])/float64(r.Total))),
			cmp.Or(lib.SymbolHint, "Install its debug symbols, or keep them when you build it, and record again."),
		})
	}
	return all
}

// largestFirst returns the keys whose counts are positive.
func largestFirst[Key cmp.Ordered](counts map[Key]int64) []Key {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b Key) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return slices.DeleteFunc(keys, func(key Key) bool { return counts[key] <= 0 })
}

func percent(share float64) string {
	if share < 0.001 {
		return "Under 0.1%"
	}
	return fmt.Sprintf("%g%%", math.Round(share*1000)/10)
}
