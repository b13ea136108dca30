//go:build linux

package ptrace

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/launch"
	"github.com/skink-profiler/skink/internal/procfs"
	"github.com/skink-profiler/skink/internal/source/peek"
)

const (
	advancePeriod = 40 * time.Millisecond
	piecePeriod   = 900 * time.Millisecond // of a long wait
	// Threads are looked at this often even at a low rate, to find their waits.
	maxLookPeriod = event.LongWait * 2 / 5
	// With very many active threads, looks are spread out to this much for each.
	lookAllowance = 10 * time.Microsecond
	crowd         = 100 // threads
)

// Config says how to sample.
type Config struct {
	Interval time.Duration
}

// Sampler follows processes with ptrace, and samples their threads.
type Sampler struct {
	config  Config
	tracer  *tracer // nil once it has let go
	handler event.Handler

	command  *launch.Command    // until it ends
	existing []*procfs.Existing // attached, and not yet announced

	threads   map[int]*thread
	processes map[int]*process
	watched   []*thread // those that do not rest
	retries   map[*thread]*retry
	stopping  int // threads that were asked to stop, and have not yet

	paused, wantPaused bool
	suspension         suspension
	commandStopped     bool // by job control

	files    files
	reader   peek.Reader
	snapshot event.Snapshot
}

// Open prepares to sample. It fails if tracing is not possible at all.
func Open(config Config) (*Sampler, error) {
	if err := request(unix.PTRACE_SEIZE, 0, 0); !errors.Is(err, unix.ESRCH) {
		return nil, fmt.Errorf("ptrace: %w: %s", err, forbiddenByPolicy)
	}
	if _, err := os.Stat("/proc/self/schedstat"); err != nil {
		return nil, fmt.Errorf("cannot read threads' CPU time: %w; mount /proc, on a kernel built with CONFIG_SCHED_INFO", err)
	}
	return &Sampler{
		config:    config,
		tracer:    startTracer(),
		threads:   map[int]*thread{},
		processes: map[int]*process{},
		retries:   map[*thread]*retry{},
		files:     newFiles(),
	}, nil
}

// Run delivers events to h until ctx is done or no thread is left, and then lets go of the threads.
func (s *Sampler) Run(ctx context.Context, h event.Handler) error {
	s.handler = h
	s.suspension.hold()
	defer s.suspension.release()
	defer muteNews()()
	s.tracer.do(func() {
		s.announce()
		s.loop(ctx)
		s.finishStops()
		s.flushAll()
		h.Advance(event.Now())
	})
	s.Close()
	return nil
}

// SetPaused turns sampling off or on. Call it before Run, or from the handler.
func (s *Sampler) SetPaused(paused bool) { s.wantPaused = paused }

// Close lets go of the threads, which run on.
func (s *Sampler) Close() {
	if s.tracer == nil {
		return
	}
	s.tracer.end()
	s.tracer = nil
	for _, t := range s.threads {
		s.forget(t)
	}
	if s.command != nil {
		go s.command.Reap()
	}
}

func (s *Sampler) loop(ctx context.Context) {
	var nextLook, nextSweep, nextAdvance, nextPieces time.Duration
	// Asking for news visits every tracee. But to have any, one must have run, which a look or a sweep notices.
	mayHaveNews := true
	for ctx.Err() == nil && len(s.threads) > 0 {
		now := event.Now()
		if now >= nextAdvance-advancePeriod/3 { // early, to share a wake-up that is due anyway
			nextAdvance = now + advancePeriod
			s.advance(now)
		}
		if now >= nextSweep {
			period, quiet := s.sweep()
			nextSweep, mayHaveNews = now+period, mayHaveNews || !quiet
		}
		if now >= nextLook && len(s.watched) > 0 {
			nextLook = max(nextLook, now-s.lookPeriod()/2) + jitter(s.lookPeriod())
			mayHaveNews = s.lookAtWatched() || mayHaveNews
		}
		if now >= nextPieces {
			nextPieces = now + piecePeriod
			s.emitPieces()
		}
		wake := s.expireCalls(min(nextAdvance, nextSweep))
		if len(s.watched) > 0 {
			wake = min(wake, nextLook)
		}
		if mayHaveNews = mayHaveNews && s.serve(anyTracee); !mayHaveNews {
			mayHaveNews = s.sleep(wake - event.Now())
		}
	}
}

// sleep reports whether it is worth asking for news afterwards.
func (s *Sampler) sleep(d time.Duration) bool {
	expected := len(s.threads) < crowd || s.stopping > 0 || len(s.retries) > 0
	if !expected && len(s.watched) == 0 && d > 2*minSweepPeriod {
		time.Sleep(d) // Go takes a long nap for a busy goroutine, and wakes threads to preempt it
		return false
	}
	return nap(d) || expected
}

func (s *Sampler) advance(now time.Duration) {
	s.suspendWithCommand()
	s.handler.Advance(now)
	if s.paused != s.wantPaused {
		s.flushAll()
		s.paused = s.wantPaused
	}
}

func (s *Sampler) lookPeriod() time.Duration {
	return max(min(s.config.Interval, maxLookPeriod), time.Duration(len(s.watched))*lookAllowance)
}

// jitter keeps the looks from falling into step with a program that runs on a timer.
func jitter(period time.Duration) time.Duration { return period*7/8 + rand.N(period/4+1) }

// finishStops waits for the stops that are under way, since each may leave a call to repair.
func (s *Sampler) finishStops() {
	const patience = 250 * time.Millisecond
	for start := event.Now(); event.Now()-start < patience; {
		if !s.serve(anyTracee) {
			if s.stopping == 0 {
				return
			}
			nap(time.Millisecond)
		}
	}
}
