package record

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/labels"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

func TestLabelTextsAreBounded(t *testing.T) {
	r := New(Config{})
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
	if notes := r.Profile.Meta.Quality.Notes; len(r.codes.list) != reserved+maxCopiedLabels+2 || len(notes) != 1 {
		t.Errorf("%d names are kept, and the notes are %q", len(r.codes.list), notes)
	}
}

func TestAForgottenCodeTakesNoOtherName(t *testing.T) {
	r := New(Config{})
	old := r.encodeLabel(&labels.Label{Name: "old"})
	r.sweep()
	r.sweep()
	fresh := r.encodeLabel(&labels.Label{Name: "fresh"})
	if got := r.codes.at(old.Code).name.text; fresh.Code&slotMask != old.Code&slotMask || got != forgottenCode {
		t.Errorf("code %#x is called %q, now that there is %#x", old.Code, got, fresh.Code)
	}
}

func TestCodesOfBinariesAndLabelsThatHaveGoneAreDropped(t *testing.T) {
	const step, processes, held = 10 * time.Millisecond, 3000, 800 // 8 s worth
	r := New(Config{Loader: loader.NewDisk(loader.DiskOptions{Sysroot: t.TempDir()})})
	for i := 1; i <= processes; i++ {
		now, task := time.Duration(i)*step, event.Task{PID: i, TID: i}
		r.Map(&event.Map{Time: now, Task: task, Start: 0x1000, End: 0x2000, Path: "/lib" + strconv.Itoa(i)})
		stack := r.Unwind(&event.Snapshot{Task: task, Callers: []addr.Runtime{0x1000}})
		stack.Frames = append(stack.Frames, r.encodeLabel(&labels.Label{Name: strconv.Itoa(i), Copied: true}))
		r.Sample(event.Sample{Time: now, Task: task, Weight: step, Stack: stack})
		r.Exit(now, task)
		if r.Advance(now); now%time.Second == 0 {
			r.Profile.DropSamplesBefore(now - 2*ExitGrace)
			r.Release(now - 2*ExitGrace)
		}
	}
	if libs, codes := len(r.Profile.Libs), len(r.codes.list); libs == 0 || libs > held || codes > 3*held || r.codes.copiedLabels > held {
		t.Errorf("%d libs, %d codes and %d labels are held", libs, codes, r.codes.copiedLabels)
	}
}
