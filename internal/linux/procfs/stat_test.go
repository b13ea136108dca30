package procfs

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// The fields are those of proc_pid_stat(5), and the name is as awkward as one can be.
const someStat = "7 (a) R (b\n) S 1 7 7 0 -1 4194372 9 0 0 0 11 12 13 14 -2 -5 3 0 4242 8192000 50 18446744073709551615 " +
	"4194304 4198400 4294959104 0 0 0 65536 4096 2 0 0 0 17 5 1 1 0 0 0\n"

func TestParseStat(t *testing.T) {
	want := Stat{
		Name: []byte("a) R (b\n"), State: 'S', Parent: 1, Group: 7, ChildTicks: 27,
		Exiting: true, BeforeExec: true, KernelTicks: 12, Narrow: true, Threads: 3,
		Started: 4242, VirtualSize: 8192000, Image: 4294959104 ^ 4194304<<16, Blocked: 65536, Ignored: 4096, Caught: 2, CPU: 5, RealTime: true,
	}
	got, ok := ParseStat([]byte(someStat))
	if diff := cmp.Diff(want, got); diff != "" || !ok {
		t.Error(ok, diff)
	}
	if _, ok := ParseStat([]byte(someStat[:100])); ok {
		t.Error("half of a file passes for a whole one")
	}
}

func FuzzParseStat(f *testing.F) {
	f.Add([]byte(someStat))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, ok := ParseStat(text); ok && (!bytes.Contains(text, s.Name) || s.CPU < 0 || s.Loading && s.Image != 0) {
			t.Errorf("%q reads as %+v", text, s)
		}
	})
}

func FuzzParseCounters(f *testing.F) {
	f.Add(uint32(1), uint32(0), uint32(4000000000))
	f.Fuzz(func(t *testing.T, run, delay, slices uint32) {
		text := fmt.Appendf(nil, "%d %d %d\n", run, delay, slices)
		if got := ParseCounters(text); got != (Counters{time.Duration(run), time.Duration(delay), int64(slices)}) {
			t.Errorf("%q reads as %v", text, got)
		}
	})
}

func FuzzParseLastRun(f *testing.F) {
	f.Add(uint32(1074800), uint32(885859))
	f.Fuzz(func(t *testing.T, ms, ns uint32) {
		text := fmt.Appendf(nil, "t1 (16, #threads: 1)\n---\n%-45s:%14d.%06d\nse.vruntime : 5.000000\n", "se.exec_start", ms, ns%1e6)
		if got, want := ParseLastRun(text), time.Duration(ms)*time.Millisecond+time.Duration(ns%1e6); got != want {
			t.Errorf("%q reads as %d, want %d", text, got, want)
		}
	})
}
