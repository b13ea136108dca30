//go:build linux

// Package perfevent samples with Linux's perf events: on each tick of a
// thread's CPU clock the kernel copies its registers and the top of its stack
// into a ring.
//
// It owns the events, the rings and the order of their records. The target is
// never stopped or traced.
package perfevent

import (
	"context"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/launch"
	"github.com/skink-profiler/skink/internal/procfs"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
)

// Config says how to sample.
type Config struct {
	Interval time.Duration
}

// Sampler is a set of rings and the events that fill them.
type Sampler struct {
	merger
	config    Config
	stackCopy int
	// Mappings have rings of their own, which wake us at once, so that a file
	// is opened before it can be deleted and is never crowded out by samples.
	samples, sideband ringKind
	counters          []counter
}

// Open prepares to sample. It fails if perf events are not allowed.
func Open(config Config) (*Sampler, error) {
	const origin = perfrecord.FieldTID | perfrecord.FieldTime
	s := &Sampler{
		config: config,
		samples: ringKind{lost: "samples", layout: perfrecord.Layout{
			Arch:     arch.Host(),
			Fields:   origin | perfrecord.FieldRegsUser | perfrecord.FieldStackUser,
			RegsMask: perfrecord.RegsMask(arch.Host()),
		}},
		sideband: ringKind{lost: "records of threads and mappings", layout: perfrecord.Layout{Fields: origin}, eager: true},
	}
	cpus, err := procfs.OnlineCPUs()
	if err == nil {
		err = s.openRings(cpus)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Launch starts a command that is sampled from its first instruction.
//
// A thread of ours opens dormant events on itself and forks. The child inherits
// them and its exec wakes them, so nothing has to be stopped.
func (s *Sampler) Launch(cmd *launch.Command) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked: the thread ends, and with it its share in the events
		err := s.follow(unix.Gettid(), unix.PerfBitDisabled|unix.PerfBitEnableOnExec)
		if err == nil {
			err = cmd.Start()
		}
		result <- err
	}()
	if err := <-result; err != nil {
		return err
	}
	go cmd.Reap()
	return nil
}

// Run delivers events to h until ctx is done.
func (s *Sampler) Run(ctx context.Context, h event.Handler) error {
	stopped, stop, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stopped.Close()
	defer stop.Close()
	defer context.AfterFunc(ctx, func() { stop.Close() })()

	waitFor := []unix.PollFd{{Fd: int32(stopped.Fd()), Events: unix.POLLIN}}
	for _, r := range s.rings {
		waitFor = append(waitFor, unix.PollFd{Fd: int32(r.fd), Events: unix.POLLIN})
	}
	d := newDispatcher(s, h)
	for ctx.Err() == nil {
		timeout := unix.NsecToTimespec(int64(s.drainPeriod()))
		_, _ = unix.Ppoll(waitFor, &timeout, nil) // whatever ended the wait, the rings are worth a look
		d.catchUp()
	}
	d.finish()
	return nil
}

// Close ends the sampling. The target runs on.
func (s *Sampler) Close() {
	for _, c := range s.counters {
		_ = unix.Close(c.fd)
	}
	s.counters = nil
	s.closeRings()
}
