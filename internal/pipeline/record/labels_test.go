package record

import (
	"slices"
	"strconv"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/stack/labels"
)

func TestLabelTextsAreBounded(t *testing.T) {
	r := New(profile.Meta{}, 0, nil, nil)
	reserved := len(r.codes.list)
	name := func(text string, copied bool) string {
		return r.codes.list[r.encodeLabel(&labels.Label{Name: text, Copied: copied}).Code].name.text
	}
	for i := range maxCopiedLabels + 100 {
		name(strconv.Itoa(i), true)
	}
	if got := []string{name("7", true), name("new", true), name("literal", false)}; !slices.Equal(got, []string{"7", otherLabel, "literal"}) {
		t.Errorf("past the limit, an old text, a new one and a literal are %q", got)
	}
	if notes := r.profile.Meta.Quality.Notes; len(r.codes.list) != reserved+maxCopiedLabels+2 || len(notes) != 1 {
		t.Errorf("%d names are kept, and the notes are %q", len(r.codes.list), notes)
	}
}
