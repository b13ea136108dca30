//go:build linux

package session

import (
	"bufio"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/outfile"
	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/journal"
	"github.com/skink-profiler/skink/internal/source/event"
)

const busyThreads = 8

func succeed(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// recordBusyServer feeds a session with threads that never rest, at the default rate. Their code is the test's
// own binary. They are in one of 100,000 paths of calls, 10 to 60 deep and some far hotter than others,
// for 10 ms on average, and at one of 32 instructions.
func recordBusyServer(tb testing.TB, length time.Duration, journalPath string) *session {
	const paths, sites, instructions, tick = 100_000, 30_000, 32, time.Millisecond
	self, err := os.Executable()
	succeed(tb, err)
	file, err := elf.Open(self)
	succeed(tb, err)
	defer func() { _ = file.Close() }()
	text, main := file.Section(".text"), event.Task{PID: os.Getpid(), TID: os.Getpid()}

	s := testSession(Options{Output: Whole{Journal: NewJournal(journalPath)}})
	start := addr.Runtime(text.Addr)
	s.Map(&event.Map{Task: main, Start: start, End: start + addr.Runtime(text.Size), Offset: addr.Offset(text.Offset), Path: self})
	first := s.Unwind(&event.Snapshot{Task: main, Callers: []addr.Runtime{start}}).Frames[0]

	random := rand.New(rand.NewPCG(1, 2))
	site := func() event.Frame {
		return event.Frame{Code: first.Code, Address: first.Address + addr.Rel(random.Uint64N(sites)*(text.Size/sites))}
	}
	calls := make([][]event.Frame, 1, paths) // innermost first
	for len(calls) < paths {
		from := calls[random.IntN(len(calls))]
		path := slices.Clone(from[min(random.IntN(6), len(from)):])
		for more := 1 + random.IntN(8); len(path) < 10 || more > 0 && len(path) < 60; more-- {
			path = slices.Insert(path, 0, site())
		}
		calls = append(calls, path)
	}
	hot, stack := rand.NewZipf(random, 1.1, 10, paths-2), &event.Stack{}
	var in [busyThreads][]event.Frame
	for now := tick; now <= length; now += tick {
		for thread := range busyThreads {
			if in[thread] == nil || random.IntN(10) == 0 {
				in[thread] = calls[paths-1-hot.Uint64()]
			}
			stack.Frames = append(stack.Frames[:0], in[thread]...)
			stack.Frames[0].Address += addr.Rel(random.IntN(instructions))
			jitter := time.Duration(random.IntN(20_000))
			s.Sample(event.Sample{Time: now + jitter, Task: event.Task{PID: main.PID, TID: main.TID + thread}, Weight: tick, Stack: stack})
		}
		if now%(20*tick) == 0 {
			s.Advance(now)
		}
	}
	return s
}

func recovered(tb testing.TB, path string) *profile.Profile {
	file, err := os.Open(path)
	succeed(tb, err)
	defer file.Close()
	p, err := journal.Read(bufio.NewReader(file))
	succeed(tb, err)
	return p
}

func stored(tb testing.TB, p *profile.Profile, path string) {
	out, err := outfile.Create(path)
	succeed(tb, err)
	succeed(tb, format.Save(out, p))
}

func TestBusyRecordingOpensAndItsJournalLacksOnlyASecond(t *testing.T) {
	const length = 4900 * time.Millisecond
	path := filepath.Join(t.TempDir(), "profile.json.gz")
	s := recordBusyServer(t, length, path+".journal")
	if missing := length - charged(recovered(t, path+".journal"))/busyThreads; missing < 0 || missing > journalPeriod {
		t.Errorf("the journal lacks %v", missing)
	}
	stored(t, finished(s), path)
	p, err := format.Load(path)
	succeed(t, err)
	if got := charged(p); got != busyThreads*length {
		t.Errorf("the profile has %v", got)
	}
}

func cpuTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	succeed(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkOneHour reports the CPU time and the peak of memory of each step, and the sizes of the files.
func BenchmarkOneHour(b *testing.B) {
	step := func(name string, do func()) {
		runtime.GC()
		debug.FreeOSMemory()
		succeed(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets the peak
		began := cpuTime(b)
		do()
		b.ReportMetric((cpuTime(b) - began).Seconds(), name+"-cpu-s")
		_, peak, _ := strings.Cut(string(procfs.ReadStatus(os.Getpid())), "VmHWM:")
		var kilobytes float64
		_, err := fmt.Sscan(peak, &kilobytes)
		succeed(b, err)
		b.ReportMetric(kilobytes/1024, name+"-MiB")
	}
	for b.Loop() {
		path := filepath.Join(b.TempDir(), "profile.json.gz")
		var s *session
		step("record", func() { s = recordBusyServer(b, time.Hour, path+".journal") })
		step("write", func() { stored(b, finished(s), path) })
		s = nil
		step("open", func() {
			p, err := format.Load(path)
			succeed(b, err)
			if got := charged(p); got != busyThreads*time.Hour {
				b.Errorf("the profile has %v", got)
			}
			b.ReportMetric(float64(len(p.Stacks)), "stack-nodes")
		})
		step("recover", func() { recovered(b, path+".journal") })
		for name, path := range map[string]string{"profile": path, "journal": path + ".journal"} {
			info, err := os.Stat(path)
			succeed(b, err)
			b.ReportMetric(float64(info.Size())/(1<<20), name+"-file-MiB")
		}
	}
}
