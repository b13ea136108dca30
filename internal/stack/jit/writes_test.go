package jit

import (
	"testing"
	"time"
)

func TestALateEntryLeavesEarlierSamplesTheirNames(t *testing.T) {
	p := &Process{table: &Table{}, note: func(string) {}}
	var places Places
	places.Add(p, nil)
	tail, file := NewTail(p.table.MapParser), ""
	sample := func(at time.Duration, line string) *Place {
		file += line
		_ = look(tail, file, at)
		place := p.place(0x10, At(at))
		return places.places[places.Number(&place)]
	}
	sample(10, "10 8 first\n")
	early := sample(20, "")
	sample(30, "")
	sample(40, "80 8 other\n")
	late := sample(50, "") // second may already be there, with its line in a buffer
	sample(60, "10 8 second\n")
	last := sample(70, "")
	for place, want := range map[*Place]string{early: "first", late: Unnamed, last: "second"} {
		if got, _, _ := new(p.place(0x10, place.when)).Function(); got.Name != want {
			t.Errorf("the samples of %v are named %s, want %s", place.when, got.Name, want)
		}
	}
}

func TestWritesGetRarer(t *testing.T) {
	var w writes
	for at := range time.Duration(1_000_000) {
		w.add(Span{at, at + 1})
	}
	if last := w.before(Always.To); len(w.times) > 128 || last < 800_000 {
		t.Errorf("of a million writes, %d are kept, and the last is %d", len(w.times), last)
	}
}
