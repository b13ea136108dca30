package otlpsend

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Why samples are dropped.
const (
	DroppedBufferFull = "the buffer was full"
	DroppedRefused    = "the server refused them"
	DroppedUnsent     = "still unsent at the end"
	droppedUnencoded  = "they could not be encoded"
)

// Stats say what became of the samples so far. Each is in just one of Sent, Waiting and Dropped.
type Stats struct {
	Sent, Waiting int64
	Dropped       map[string]int64 // by cause
	// RejectedProfiles were in requests that the server took in part. It does not say which, so their samples count as Sent.
	RejectedProfiles int64
}

// Complete reports whether nothing has been lost.
func (s Stats) Complete() bool { return len(s.Dropped) == 0 && s.RejectedProfiles == 0 }

func (s Stats) String() string {
	parts := []string{fmt.Sprintf("%d samples sent", s.Sent)}
	if s.Waiting > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting", s.Waiting))
	}
	for _, cause := range slices.Sorted(maps.Keys(s.Dropped)) {
		parts = append(parts, fmt.Sprintf("%d dropped (%s)", s.Dropped[cause], cause))
	}
	if len(s.Dropped) == 0 {
		parts = append(parts, "none dropped")
	}
	if s.RejectedProfiles > 0 {
		parts = append(parts, fmt.Sprintf("%d of their profiles rejected by the server", s.RejectedProfiles))
	}
	return strings.Join(parts, ", ")
}
