package journal

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

func TestDamageInTheMiddleIsNotPassedOverInSilence(t *testing.T) {
	var file bytes.Buffer
	var w Writer
	var ends []int
	for second := range time.Duration(3) {
		if err := w.Append(&file, &profile.Profile{Meta: profile.Meta{Interval: time.Millisecond, Duration: (second + 1) * time.Second}}); err != nil {
			t.Fatal(err)
		}
		ends = append(ends, file.Len())
	}
	file.Bytes()[ends[1]-1] ^= 1
	p, err := Read(&file)
	if err != nil {
		t.Fatal(err)
	}
	if notes := strings.Join(p.Meta.Quality.Notes, "\n"); p.Meta.Duration != time.Second || !strings.Contains(notes, "damaged after 1s") {
		t.Errorf("it lasts %v, with the notes %q", p.Meta.Duration, notes)
	}
}
