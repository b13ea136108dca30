package ledger

import (
	"math/bits"
	"time"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/profile"
)

// cpuTimeLag is how stale Config.CPUTime usually is at most: one tick of the scheduler.
const cpuTimeLag = 4 * time.Millisecond

type cpuAccount struct {
	unpaid   time.Duration // time on a CPU, less what samples have been charged
	kept     time.Duration // time on a CPU, less what was stolen
	lastTick time.Duration // zero if the thread has switched since
	cpus     uint64        // where it has ticked; each keeps a part-used interval of its own
}

// Tick notes a sample of a running thread, and returns its weight.
func (l *Ledger) Tick(at time.Duration, tid, cpu int) time.Duration {
	weight := l.config.Interval
	t := l.threads[tid]
	if t == nil || at < l.blindUntil {
		return weight
	}
	if t.state != profile.Running {
		t.waits.current = wait{}
		l.enter(t, at, profile.Running)
		t.cpu.unpaid += weight
	}
	t.run(at)
	// With no tick dropped or lost, a gap means that the CPU itself stood still.
	if l.config.KernelTicks && t.cpu.lastTick > l.lossUntil && t.cpu.lastTick != 0 {
		t.steal(min(at-t.cpu.lastTick-weight/2, t.cpu.unpaid-weight).Truncate(weight))
	}
	t.cpu.unpaid -= weight
	t.cpu.lastTick = at
	t.cpu.cpus |= 1 << (cpu % 64)
	return weight
}

// run counts the time up to at as spent on a CPU.
func (t *thread) run(at time.Duration) {
	elapsed := t.take(at)
	t.cpu.unpaid += elapsed
	t.cpu.kept += elapsed
}

// steal recounts time in which a hypervisor ran something else. The thread held
// its CPU then, yet waited for one, and the kernel does not charge it.
func (t *thread) steal(stolen time.Duration) {
	if stolen > 0 {
		t.cpu.unpaid -= stolen
		t.cpu.kept -= stolen
		t.waits.runnable += stolen
	}
}

// LoseTicks says that ticks from around now are missing, so the time that they leave need not be the kernel's.
func (l *Ledger) LoseTicks(now time.Duration) { l.lossUntil = max(l.lossUntil, now+2*settlePeriod) }

// settleCPU charges the time for which ticks should have come by now.
func (l *Ledger) settleCPU(t *thread, now time.Duration) {
	if t.state == profile.Running {
		t.run(now)
	}
	slack := time.Duration(max(bits.OnesCount64(t.cpu.cpus), 1)) * l.config.Interval
	if t.cpu.unpaid-slack >= l.config.Interval && t.cpu.kept > cpuTimeLag && l.config.CPUTime != nil {
		if charged, ok := l.config.CPUTime(t.TID); ok {
			t.steal(min(t.cpu.kept-charged-cpuTimeLag, t.cpu.unpaid-slack))
		}
	}
	if overdue := (t.cpu.unpaid - slack).Truncate(l.config.Interval); overdue > 0 {
		leaf := event.Kernel
		if l.config.KernelTicks || now < l.lossUntil {
			leaf = event.Unsampled
		}
		t.cpu.unpaid -= overdue
		l.charge(t, now, overdue, profile.Running, nil, leaf)
	}
}

func (l *Ledger) closeCPU(t *thread, at time.Duration) {
	l.settleCPU(t, at)
	l.leftover += t.cpu.unpaid
	// A thread takes about its own part, and the rounding evens out over many.
	whole := max(min(l.leftover, t.cpu.unpaid+l.config.Interval).Truncate(l.config.Interval), 0)
	l.leftover -= whole
	t.cpu.unpaid = 0
	l.charge(t, at, whole, profile.Running, nil, event.Unsampled)
}
