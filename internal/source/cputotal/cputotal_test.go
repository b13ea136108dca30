package cputotal

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	ms      = time.Millisecond
	command = 100
)

// machine is a kernel that keeps the true totals, and a profile that adds up what it is told.
type machine struct {
	event.Handler
	clock     time.Duration
	living    map[int]*process
	sampled   time.Duration
	rest      map[int]time.Duration
	lightest  time.Duration
	statReads int
	history   load
}

type process struct {
	times
	parent   int
	followed bool
	pending  time.Duration
}

func start(config Config) (*machine, *Totals) {
	m := &machine{clock: time.Hour, living: map[int]*process{}, rest: map[int]time.Duration{}, lightest: time.Hour}
	config.Pending = func(t event.Task) time.Duration {
		if p := m.living[t.PID]; p != nil {
			return p.pending
		}
		return 0
	}
	return m, newTotals(m, config, m)
}

func (m *machine) ownTime(pid int) (time.Duration, bool) {
	if p := m.living[pid]; p != nil {
		return p.own, true
	}
	return 0, false
}

func (m *machine) family(pid int) (family, bool) {
	m.statReads++
	p := m.living[pid]
	return family{p.parent, p.children.Truncate(clockTick)}, true
}

func (m *machine) processes() []int                         { return slices.Sorted(maps.Keys(m.living)) }
func (m *machine) cpus() int                                { return 2 }
func (m *machine) now() time.Duration                       { return m.clock }
func (*machine) Fork(time.Duration, event.Task, event.Task) {}
func (*machine) Exit(time.Duration, event.Task)             {}
func (*machine) Advance(time.Duration)                      {}

func (m *machine) load() load { return m.history }

func (m *machine) Stolen(_ []int, _, length time.Duration) time.Duration {
	m.sampled -= length
	return length
}

func (m *machine) Sample(s event.Sample) {
	if s.Task != event.RestOf(s.PID) {
		m.sampled += s.Weight
		return
	}
	m.rest[s.PID] += s.Weight
	m.lightest = min(m.lightest, s.Weight)
}

func (m *machine) total() time.Duration {
	sum := m.sampled
	for _, rest := range m.rest {
		sum += rest
	}
	return sum
}

func leader(pid int) event.Task { return event.Task{PID: pid, TID: pid} }

func (m *machine) fork(h *Totals, parent, pid int, followed bool) {
	m.living[pid] = &process{parent: parent, followed: followed}
	if followed {
		h.Fork(m.clock, leader(parent), leader(pid))
	}
}

// run uses CPU time, of which the source reports a part.
func (m *machine) run(h *Totals, pid int, used, reported time.Duration) {
	m.clock += used
	m.history.busy += used
	if m.living[pid].own += used; m.living[pid].followed {
		h.Sample(event.Sample{Time: m.clock, Task: leader(pid), Weight: reported})
	}
}

// exit ends a process, whose children go to the reaper.
func (m *machine) exit(h *Totals, pid, reaper int, waitedFor bool) {
	p := m.living[pid]
	if p.followed {
		h.Sample(event.Sample{Time: m.clock, Task: leader(pid), Weight: p.pending})
		h.Exit(m.clock, leader(pid))
	}
	delete(m.living, pid)
	if parent := m.living[p.parent]; parent != nil && waitedFor {
		parent.own++
		parent.children += p.own + p.children
	}
	for _, child := range m.living {
		if child.parent == pid {
			child.parent = reaper
		}
	}
}

func (m *machine) idle(h *Totals, length time.Duration) {
	for end := m.clock + length; m.clock < end; m.clock += 25 * ms {
		h.Advance(m.clock)
	}
}

func TestWhatIsMissing(t *testing.T) {
	const child = command + 1
	for name, tc := range map[string]struct {
		play func(*machine, *Totals)
		want map[int]time.Duration
	}{
		"threads that were never seen": {
			func(m *machine, h *Totals) { m.run(h, command, 100*ms, 30*ms) },
			map[int]time.Duration{command: 70 * ms},
		},
		"samples that weigh too much": {
			func(m *machine, h *Totals) { m.run(h, command, 100*ms, 130*ms) }, nil,
		},
		"time that the source holds back": {
			func(m *machine, h *Totals) {
				m.run(h, command, 100*ms, 30*ms)
				m.living[command].pending = 70 * ms
				m.idle(h, time.Second)
				m.exit(h, command, 0, true)
			}, nil,
		},
		"a child that was never seen, and the end of one that was": {
			func(m *machine, h *Totals) {
				m.fork(h, command, child, false)
				m.run(h, child, 50*ms, 0)
				m.exit(h, child, 0, true)
				m.fork(h, command, child, true)
				m.run(h, child, 50*ms, 40*ms)
				m.exit(h, child, 0, true)
			},
			map[int]time.Duration{command: 60 * ms},
		},
		"a pause": {
			func(m *machine, h *Totals) {
				m.run(h, command, 100*ms, 90*ms)
				h.SetPaused(m.clock, true)
				m.run(h, command, 500*ms, 0)
				m.fork(h, command, child, true)
				m.run(h, child, 500*ms, 0)
				m.idle(h, time.Second)
				h.SetPaused(m.clock, false)
				m.exit(h, child, 0, true)
				m.run(h, command, 100*ms, 80*ms)
			},
			map[int]time.Duration{command: 30 * ms},
		},
		"the command's rusage": {
			func(m *machine, h *Totals) {
				m.run(h, command, 100*ms, 90*ms)
				m.exit(h, command, 0, true)
				m.idle(h, time.Second)
				h.Reaped(command, 125*ms)
			},
			map[int]time.Duration{command: 35 * ms},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, h := start(Config{Command: command})
			m.fork(h, 1, command, true)
			tc.play(m, h)
			m.idle(h, time.Second)
			h.Settle(m.clock)
			got := maps.Clone(m.rest)
			for pid := range got {
				got[pid] = got[pid].Round(ms)
			}
			if !maps.Equal(got, tc.want) {
				t.Errorf("added %v, want %v", got, tc.want)
			}
		})
	}
}

func TestStolenTimeIsTakenBack(t *testing.T) {
	const child = command + 1
	children := func(waitedFor bool) func(*machine, *Totals) {
		return func(m *machine, h *Totals) {
			for pid := child; pid < child+100; pid++ {
				m.fork(h, command, pid, true)
				m.run(h, pid, 10*ms, 12*ms)
				m.exit(h, pid, 0, waitedFor)
				h.Advance(m.clock)
			}
		}
	}
	own := func(m *machine, h *Totals) { m.run(h, command, time.Second, 1200*ms) }
	for name, tc := range map[string]struct {
		play         func(*machine, *Totals)
		stolen, want time.Duration
	}{
		"from a process":                       {own, 300 * ms, time.Second},
		"from its children":                    {children(true), 300 * ms, time.Second},
		"no more than the machine's share":     {own, time.Second / 19, 1080 * ms},
		"none on a machine of its own":         {children(true), 0, 1200 * ms},
		"none from children that are not owed": {children(false), 300 * ms, 1200 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			m, h := start(Config{Command: command})
			m.fork(h, 1, command, true)
			m.history.stolen = tc.stolen
			tc.play(m, h)
			root := m.living[command]
			m.exit(h, command, 0, true)
			h.Reaped(command, root.sum())
			if h.Settle(m.clock); m.total().Round(ms) != tc.want {
				t.Errorf("the profile has %v, want %v", m.total(), tc.want)
			}
		})
	}
}

func TestShortTasksStandForThoseThatAreMissed(t *testing.T) {
	for name, taskOf := range map[string]func(id int) event.Task{
		"threads":   func(id int) event.Task { return event.Task{PID: command, TID: id} },
		"processes": leader,
	} {
		t.Run(name, func(t *testing.T) {
			m, h := start(Config{Command: command})
			m.fork(h, 1, command, true)
			root := m.living[command]
			for id := command + 1; id <= command+10_000; id++ {
				task := taskOf(id)
				if m.clock += ms; task.PID == command {
					root.own += ms
				} else {
					root.own, root.children = root.own+1, root.children+ms
				}
				if id%4 != 0 {
					h.Fork(m.clock, leader(command), task)
					h.Sample(event.Sample{Time: m.clock, Task: task, Weight: ms + h.StandIn(task, ms)})
					h.Exit(m.clock, task)
				}
				h.Advance(m.clock)
			}
			h.Reaped(command, root.sum())
			h.Settle(m.clock)
			if total := m.total().Round(ms); total != 10*time.Second || m.sampled < 9700*ms {
				t.Errorf("of 10 s, the profile has %v, and its samples %v", total, m.sampled)
			}
		})
	}
}

func TestThePastOfRunningProcessesIsLeftOut(t *testing.T) {
	const server, worker, hidden = 10, 11, 12
	m, h := start(Config{})
	past := times{time.Hour, time.Minute + 9*ms}
	m.living[server] = &process{times: past, followed: true}
	m.living[worker] = &process{times: past, parent: server, followed: true}
	m.living[hidden] = &process{times: past, parent: worker}
	h.Fork(m.clock, event.Task{}, leader(server))
	h.Fork(m.clock, event.Task{PID: server}, leader(worker))
	m.idle(h, time.Second)
	m.run(h, server, 100*ms, 60*ms)
	m.exit(h, hidden, 0, true)
	m.exit(h, worker, 0, true)
	m.idle(h, time.Second)
	if got := m.total().Round(ms); got != 100*ms {
		t.Errorf("the profile has %v, want 100ms", got)
	}
	before := m.statReads
	if m.idle(h, time.Minute); m.statReads != before {
		t.Errorf("an idle process had its stat file read %d times", m.statReads-before)
	}
}

// Whatever is seen, reaped or orphaned, the profile never has more than was used. It has all of it if every parent waits.
func TestTotalIsNeverTooMuch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, h := start(Config{Command: command})
		m.fork(h, 1, command, true)
		tidy, next := rapid.Bool().Draw(t, "tidy"), command
		var used time.Duration
		pick := func() int { return rapid.SampledFrom(m.processes()).Draw(t, "pid") }
		hasChildren := func(pid int) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(m.living)), func(p *process) bool { return p.parent == pid })
		}
		t.Repeat(map[string]func(*rapid.T){
			"fork": func(t *rapid.T) {
				parent := pick()
				next++
				m.fork(h, parent, next, m.living[parent].followed && rapid.Bool().Draw(t, "seen"))
			},
			"run": func(t *rapid.T) {
				pid, length := pick(), rapid.IntRange(1, 200).Draw(t, "ms")
				seen := rapid.IntRange(0, length).Draw(t, "seen")
				held := rapid.IntRange(0, seen).Draw(t, "held")
				used += time.Duration(length) * ms
				m.run(h, pid, time.Duration(length)*ms, time.Duration(seen-held)*ms)
				m.living[pid].pending += time.Duration(held) * ms
			},
			"exit": func(t *rapid.T) {
				if pid := pick(); pid != command && (!tidy || !hasChildren(pid)) {
					m.exit(h, pid, rapid.SampledFrom([]int{0, command}).Draw(t, "reaper"), tidy || rapid.Bool().Draw(t, "waited for"))
				}
			},
			"idle": func(t *rapid.T) { m.idle(h, time.Duration(rapid.IntRange(1, 400).Draw(t, "ms"))*ms) },
			"": func(t *rapid.T) {
				if m.total() > used+time.Microsecond || m.lightest <= 0 {
					t.Fatalf("the profile has %v of %v, and a sample of %v", m.total(), used, m.lightest)
				}
			},
		})
		root := m.living[command]
		for _, pid := range slices.Backward(m.processes()) {
			m.exit(h, pid, 0, true)
		}
		h.Reaped(command, root.own+root.children)
		h.Settle(m.clock)
		if got := m.total(); got > used+time.Microsecond || tidy && got < used-used/leastShare-leastMissing {
			t.Fatalf("the profile has %v of %v", got, used)
		}
	})
}
