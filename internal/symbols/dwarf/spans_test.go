package dwarf

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFlattenKeepsTheBestSpanAtEachAddress(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var all []span[int]
		var want [40]int
		for value := range random.IntN(10) {
			s := span[int]{random.Uint64N(40), random.Uint64N(40), value + 1}
			all = append(all, s)
			for pc := s.start; pc < s.end; pc++ {
				want[pc] = s.value
			}
		}
		flat := flatten(slices.Clone(all), func(a, b int) bool { return a > b })
		for pc := range want {
			got := 0
			if s := flat.find(uint64(pc)); s != nil {
				got = s.value
			}
			if got != want[pc] {
				t.Fatalf("%v: span %d wins at %d, want %d", all, got, pc, want[pc])
			}
		}
	}
}
