//go:build linux

package session

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
)

func TestAStackFromAPauseStaysOut(t *testing.T) {
	stack, on := &event.Stack{}, schedule{{0, 10}, {20, forever}}
	for name, tc := range map[string]struct {
		sample event.Sample
		want   []event.Sample
	}{
		"taken in the pause": {event.Sample{Time: 15, Weight: 8, Stack: stack}, []event.Sample{{Time: 10, Weight: 3, Leaf: event.Unsampled}}},
		"taken after it": {
			event.Sample{Time: 22, Weight: 15, Stack: stack},
			[]event.Sample{{Time: 10, Weight: 3, Leaf: event.Unsampled}, {Time: 22, Weight: 2, Stack: stack}},
		},
		"a wait, which lasts throughout": {
			event.Sample{Time: 15, Weight: 8, Stack: stack, State: profile.Blocked},
			[]event.Sample{{Time: 10, Weight: 3, Stack: stack, State: profile.Blocked}},
		},
	} {
		var got []event.Sample
		on.clip(tc.sample, forever, func(s event.Sample) { got = append(got, s) })
		if diff := cmp.Diff(tc.want, got, cmp.Comparer(func(a, b *event.Stack) bool { return a == b })); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
