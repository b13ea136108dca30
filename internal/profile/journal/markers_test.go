package journal

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
)

func TestMarkersEndAcrossEntries(t *testing.T) {
	thread := &profile.Thread{TID: 1, End: profile.Alive}
	process := &profile.Process{PID: 1, End: profile.Alive, Threads: []*profile.Thread{thread}}
	p := &profile.Profile{Meta: profile.Meta{Duration: 90}, Processes: []*profile.Process{process}}
	var w Writer
	var file bytes.Buffer
	for _, step := range []func(){
		func() {
			thread.Markers = []profile.Marker{{Name: "endless", Start: 1, End: profile.Alive}, {Name: "late", Start: 2, End: profile.Alive}}
			process.Counters = []profile.Counter{{Name: "depth"}}
		},
		func() { thread.Markers[1].End = 30 },
		func() { c := &process.Counters[0]; c.Time, c.Value = append(c.Time, 40), append(c.Value, 1.5) },
	} {
		step()
		if err := w.Append(&file, p); err != nil {
			t.Fatal(err)
		}
	}
	got, err := Read(bytes.NewReader(file.Bytes()))
	if err != nil {
		t.Fatal(err)
	}
	want := []profile.Marker{{Name: "endless", Start: 1, End: 90}, {Name: "late", Start: 2, End: 30}}
	if read := got.Processes[0]; !reflect.DeepEqual(read.Threads[0].Markers, want) || !reflect.DeepEqual(read.Counters, process.Counters) {
		t.Errorf("read %+v and %+v", read.Threads[0].Markers, read.Counters)
	}
}
