package loader

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/source/event"
)

func (u *Unpacked) holds(name string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.ContainsFunc(u.files, func(f *heldFile) bool { return filepath.Base(f.Name()) == name })
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func TestUnpackedFileOutlivesItsName(t *testing.T) {
	for _, tc := range []struct{ before, after, name string }{
		{"mv prog old.so; ln -s old.so prog", ":", "old.so"},
		{"rm prog", "cp a prog", "prog"},
		{"rm prog", "mkdir -p new/lib; cp a new/lib/x; ln -s new/lib/x prog", "x"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t)
			f.do(tc.before)
			u := WatchUnpacking(f.dir)
			defer u.Close()
			f.do(tc.after)
			await(t, "the file is held", func() bool { return u.holds(tc.name) })
			m := f.run()
			m.Path, _ = filepath.EvalSymlinks(m.Path)
			f.do("rm -rf prog old.so new; cp b prog")
			f.want(m, "")
			f.loader.Unpacked = u
			f.want(m, "a")
			f.want(&event.Map{Time: m.Time, Task: m.Task, Path: "/elsewhere/prog", Inode: m.Inode}, "")

			u.sweep(time.Now())
			if u.sweep(time.Now().Add(2 * deletedGrace)); u.find(m) != nil {
				t.Error("a deleted file keeps its space")
			}
		})
	}
}

func TestOnlyBinariesStayHeld(t *testing.T) {
	f := newFolder(t)
	u := WatchUnpacking(f.dir)
	defer u.Close()
	put(t, filepath.Join(f.dir, "text"), "some text that is no binary")
	if err := os.Link(filepath.Join(f.dir, "a"), filepath.Join(f.dir, "last")); err != nil {
		t.Fatal(err)
	}
	await(t, "only the binary is held", func() bool { return u.holds("last") && !u.holds("text") })
}
