package jit

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
)

func TestCompactingChangesNoLaterAnswer(t *testing.T) {
	const heap, rounds, each = 1 << 18, 40, 1000
	random := rand.New(rand.NewPCG(1, 0))
	var whole, compacted Table
	for now := time.Duration(2); now < 2*rounds; now += 2 {
		var lines []byte
		for i := range each {
			lines = fmt.Appendf(lines, "%x %x f%d_%d\n", 1+random.IntN(heap), 1+random.IntN(1<<random.IntN(11)), now, i)
		}
		for _, table := range []*Table{&whole, &compacted} {
			if _, err := table.MapParser().Parse(lines, Span{now - 1, now}); err != nil {
				t.Fatal(err)
			}
		}
		compacted.Compact(now - 3)
		for range each {
			a, when := addr.Runtime(random.IntN(heap)), Span{now - time.Duration(random.IntN(4)), now + 1}
			if got, want := compacted.Find(a, when), whole.Find(a, when); (got == nil) != (want == nil) || got != nil && got.Name != want.Name {
				t.Fatalf("%v in %v is %+v, want %+v", a, when, got, want)
			}
		}
	}
	if kept := compacted.mapped.count; kept > rounds*each/3 {
		t.Errorf("%d of %d codes are kept", kept, whole.mapped.count)
	}
}
