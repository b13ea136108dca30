//go:build linux

package session

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/pipeline/record"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/test/testenv"
)

// mint makes libraries that differ in their build ID and in the name of their function.
type mint struct {
	dir      string
	image    []byte
	function addr.Runtime
}

const mintMark = "MARKMARKMARKMARK"

func newMint(t *testing.T) mint {
	m := mint{dir: t.TempDir()}
	source := filepath.Join(m.dir, "mint.c")
	succeed(t, os.WriteFile(source, []byte("int f"+mintMark+"(int n) { return n + 1; }\n"), 0o600))
	path := testenv.Compile(t, "mint.so", "gcc", source, "-shared", "-nostdlib", "-Wl,--build-id=0x"+hex.EncodeToString([]byte(mintMark)))
	var err error
	m.image, err = os.ReadFile(path)
	succeed(t, err)
	file, err := elf.NewFile(bytes.NewReader(m.image))
	succeed(t, err)
	symbols, _ := file.Symbols()
	m.function = addr.Runtime(symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "f"+mintMark })].Value)
	return m
}

// start has a new process map a library of its own, which is then deleted. It returns where the function is.
func (m mint) start(t *testing.T, s *session, at time.Duration, task event.Task) addr.Runtime {
	const base, tooLargeToCopy = 0x10000000, 33 << 20
	mark := fmt.Appendf(nil, "%016d", task.PID)
	path := filepath.Join(m.dir, string(mark))
	succeed(t, os.WriteFile(path, bytes.ReplaceAll(m.image, []byte(mintMark), mark), 0o600))
	if task.PID%2 == 0 {
		succeed(t, os.Truncate(path, tooLargeToCopy))
	}
	s.Exec(at, task, "minted")
	s.Map(&event.Map{Time: at, Task: task, Start: base, End: base + 0x2000, Path: path, BuildID: mark})
	succeed(t, os.Remove(path))
	return base + m.function
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestThousandsOfBinariesComeAndGo(t *testing.T) {
	testenv.Slow(t)
	const (
		firstPID  = 1 << 23 // no real process has it
		processes = 3000
		held      = 800 // 8 s worth
	)
	m := newMint(t)
	for name, inPieces := range map[string]bool{"intervals": true, "window": false} {
		t.Run(name, func(t *testing.T) {
			var named atomic.Int64
			check := func(p *profile.Profile) {
				for _, process := range p.Processes {
					want := fmt.Sprintf("f%016d", process.PID)
					for _, id := range process.Threads[0].Samples.Stack {
						if named.Add(1); leafName(p, id) != want || "f"+p.Libs[process.Mappings[0].Lib].Name != want {
							t.Errorf("process %d is in %s, and maps %s", process.PID, leafName(p, id), p.Libs[process.Mappings[0].Lib].Name)
						}
					}
				}
			}
			// One delivery dawdles until its processes are long gone.
			var deliveries int
			late := make(chan struct{})
			deliver := func(s *record.Snapshot) {
				if deliveries++; deliveries == 2 {
					<-late
				}
				check(s.Name(nil))
			}
			o := Options{Output: Whole{KeepLast: time.Second, Save: deliver}}
			if inPieces {
				o.Output = Intervals{
					Every: time.Second, Deliver: func(s *record.Snapshot, _ func() bool) { deliver(s) },
					Missed: func(samples int) { named.Add(int64(samples)) },
				}
			}
			s := testSession(o)
			s.exists = func(tid int) bool { return tid == firstPID }

			elder := event.Task{PID: firstPID, TID: firstPID}
			asleep := s.Unwind(&event.Snapshot{Task: elder, Callers: []addr.Runtime{m.start(t, s, 0, elder)}}).Clone()
			var early int64
			for i := 1; i <= processes; i++ {
				now, task := time.Duration(i)*step, event.Task{PID: firstPID + i, TID: firstPID + i}
				stack := s.Unwind(&event.Snapshot{Task: task, Callers: []addr.Runtime{m.start(t, s, now-step, task)}})
				s.Sample(event.Sample{Time: now, Task: task, Weight: step, Stack: stack})
				if i%20 != 0 { // the others' exits are missed
					s.Exit(now, task)
				}
				if i%150 == 0 {
					s.requests <- save
				}
				switch s.Advance(now); {
				case i == processes/4:
					close(late)
				case i == processes/2:
					early = heapInUse()
				case i < 300 || i > processes/4:
					awaitDelivery(s)
				}
			}
			s.Sample(event.Sample{Time: processes * step, Task: elder, Weight: step, Stack: asleep})
			if grown := heapInUse() - early; grown > 4<<20 {
				t.Errorf("the heap grew by %d bytes in the second half", grown)
			}
			if libs := len(s.profile.Libs); libs > held {
				t.Errorf("%d libs are held", libs)
			}
			maps, err := os.ReadFile("/proc/self/maps")
			succeed(t, err)
			if mapped := bytes.Count(maps, fmt.Appendf(nil, "%s/", m.dir)); mapped == 0 || mapped > held {
				t.Errorf("%d files are mapped", mapped)
			}
			if s.finish(nil); !inPieces {
				check(s.recorder.Finish(nil))
			}
			s.store.flush(t.Context())
			if n := named.Load(); n == 0 || inPieces && n != processes+1 {
				t.Errorf("%d samples were checked", n)
			}
		})
	}
}

func TestDebugInformationGoesWhenMemoryIsShort(t *testing.T) {
	s := testSession(Options{Output: Intervals{Every: time.Second, Deliver: func(*record.Snapshot, func() bool) {}}})
	task := event.Task{PID: 1<<23 + 1, TID: 1<<23 + 1}
	newMint(t).start(t, s, 0, task)
	module := s.recorder.Binary(s.recorder.Process(task.PID).Mappings[0].Lib).Module
	keptUntil := func(now time.Duration) bool {
		before := module.Symbols()
		s.Advance(now)
		s.Advance(now + time.Second)
		return module.Symbols() == before
	}
	if !keptUntil(2 * sheddingSpacing) {
		t.Error("it went with memory to spare")
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(heapInUse()))
	if keptUntil(3 * sheddingSpacing) {
		t.Error("it stayed though memory is short")
	}
	if !keptUntil(3*sheddingSpacing + 10*time.Second) {
		t.Error("it went again at once")
	}
	s.finish(nil)
}
