package space

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/unwind"
)

// A space and its forks must each agree with a plain array of owners.
func TestSpaceMatchesAnArray(t *testing.T) {
	const size = 48
	type copied struct {
		space  Space
		owners [size]any
	}
	rapid.Check(t, func(t *rapid.T) {
		all := []copied{{}}
		byVersion := map[uint64][size]any{}
		for range rapid.IntRange(1, 40).Draw(t, "steps") {
			i := rapid.IntRange(0, len(all)-1).Draw(t, "process")
			if rapid.IntRange(0, 5).Draw(t, "fork") == 0 {
				all = append(all, all[i])
			}
			start := rapid.IntRange(0, size-1).Draw(t, "start")
			end := rapid.IntRange(start+1, size).Draw(t, "end")
			owner := rapid.IntRange(1, 3).Draw(t, "owner")
			all[i].space.Insert(unwind.Region{Start: addr.Runtime(start), End: addr.Runtime(end), Owner: owner})
			for a := start; a < end; a++ {
				all[i].owners[a] = owner
			}
			for _, c := range all {
				var got [size]any
				for a := range got {
					if r := c.space.Find(addr.Runtime(a)); r != nil {
						got[a] = r.Owner
					}
				}
				if got != c.owners {
					t.Fatalf("owners = %v, want %v", got, c.owners)
				}
				if earlier, ok := byVersion[c.space.Version()]; ok && earlier != got {
					t.Fatalf("version %d stands for two contents", c.space.Version())
				}
				byVersion[c.space.Version()] = got
			}
		}
	})
}

func TestSpaceWithManyRegions(t *testing.T) {
	const size = 60_000
	var space Space
	owners := make([]any, size)
	insert := func(start, length int, owner any) {
		end := min(start+length, size)
		space.Insert(unwind.Region{Start: addr.Runtime(start), End: addr.Runtime(end), Owner: owner})
		for a := start; a < end; a++ {
			owners[a] = owner
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for a := size - 2; a >= 0; a -= 2 { // downwards, as mmap goes
		insert(a, 1, a)
	}
	runtime.ReadMemStats(&after)
	// Copying every region's pointer each time would take 120 kB on average.
	if each := (after.TotalAlloc - before.TotalAlloc) / (size / 2); each > 20_000 {
		t.Errorf("an insertion allocates %d bytes", each)
	}

	fork := space
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 60 {
		insert(random.IntN(size), 1<<random.IntN(13), -1-i)
	}
	for a, want := range owners {
		if r := space.Find(addr.Runtime(a)); (r == nil) != (want == nil) || r != nil && r.Owner != want {
			t.Fatalf("at %d is %+v, want the owner %v", a, r, want)
		}
		if r := fork.Find(addr.Runtime(a)); (r == nil) != (a%2 == 1) || r != nil && r.Owner != a {
			t.Fatalf("at %d the fork has %+v", a, r)
		}
	}
}
