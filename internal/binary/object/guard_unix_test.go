//go:build unix

package object

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAShrunkFileIsNamedEvenIfItWasClosedOnTheWayOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	data, release, err := MapBytes(path)
	if err = errors.Join(err, os.Truncate(path, 0)); err != nil {
		t.Fatal(err)
	}
	err = Guard(func() {
		defer func() { _ = release() }()
		t.Errorf("read %d from nowhere", data[0])
	})
	if shrunk, ok := errors.AsType[ShrunkError](err); !ok || shrunk.Path != path || !errors.Is(err, ErrShrunk) {
		t.Errorf("got %#v", err)
	}
}
