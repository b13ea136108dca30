package jit

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

func TestAMapServesOnlyTheInstantThatItDescribes(t *testing.T) {
	root, now := t.TempDir(), time.Now()
	perfMap := filepath.Join(root, "tmp", "perf-7.map")
	if err := os.Mkdir(filepath.Dir(perfMap), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(perfMap, []byte("3000 10 f\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		runtime     string
		age         time.Duration
		live, named bool
	}{
		{"/libjvm.so", time.Second, true, true},
		{"/libjvm.so", time.Minute, true, false},
		{"/libjvm.so", time.Second, false, true},
		{"/libjvm.so", time.Minute, false, false},
		{"/libjvm.so", -time.Second, false, false},
		{"/node", time.Minute, true, true},
		{"/node", -time.Second, true, true},
		{"/node", time.Minute, false, true},
		{"/node", -time.Second, false, false},
	} {
		if err := os.Chtimes(perfMap, now, now.Add(-c.age)); err != nil {
			t.Fatal(err)
		}
		source := loader.NewDisk(loader.DiskOptions{Sysroot: root}).OpenProcess(7, 7)
		if source.Read = func(addr.Runtime, []byte) int { return 0 }; c.live {
			source.Now = func() time.Duration { return time.Hour }
		}
		code := []event.Map{{Start: 0x1000, End: 0x2000, Path: "/jit-7.dump"}, {Start: 0x2000, End: 0x3000, Path: c.runtime}, {Start: 0x3000, End: 0x4000}}
		var notes []string
		p := AtInstant(func() *loader.Process { return source }, code, now, func(text string) { notes = append(notes, text) })
		if named := p.table.Find(0x3004, p.Now()) != nil; named != c.named || named != (len(notes) == 0) {
			t.Errorf("%+v: named is %v, with the notes %q", c, named, notes)
		}
		p.Close()
	}
}
