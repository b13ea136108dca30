package jit

import (
	"errors"
	"io"
	"testing"
)

// sparseFile reads as zeros, up to a budget.
type sparseFile struct{ budget int }

func (f *sparseFile) ReadAt(p []byte, _ int64) (int, error) {
	if f.budget -= len(p); f.budget < 0 {
		return 0, io.EOF
	}
	clear(p)
	return len(p), nil
}

func TestHoleIsNotReadThrough(t *testing.T) {
	var table Table
	for want, parser := range map[error]func() Parser{ErrBadLine: table.MapParser, ErrNotDump: func() Parser { return table.DumpParser(nil) }} {
		file := &sparseFile{budget: 4 << 20}
		if err := NewTail(parser).Read(file, 1<<40, At(0)); !errors.Is(err, want) || file.budget < 0 {
			t.Errorf("got %v with %d bytes of the budget left, want %v", err, file.budget, want)
		}
	}
}

func TestRepeatedSnapshotIsStoredOnce(t *testing.T) {
	var table Table
	const same = "1000 10 a\nbad\n"
	if err := table.AddSnapshot(10, []byte(same)); !errors.Is(err, ErrBadLine) {
		t.Fatal(err)
	}
	if err := table.AddSnapshot(20, []byte(same)); !errors.Is(err, ErrBadLine) {
		t.Fatal(err)
	}
	if err := table.AddSnapshot(30, []byte("1000 10 b\n")); err != nil {
		t.Fatal(err)
	}
	if &table.snapshots[0].codes[0] != &table.snapshots[1].codes[0] {
		t.Error("the list is stored twice")
	}
	if c := table.Find(0x1000, At(15)); c == nil || c.Name != "a" || !table.Disputed(0x1000, At(25)) {
		t.Errorf("got %v between the equal snapshots, want a, and a dispute after them", c)
	}
}
