package doctor

import (
	"fmt"
	"time"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/pipeline/session"
	"github.com/skink-profiler/skink/internal/source"
	"github.com/skink-profiler/skink/internal/source/perfevent"
	"github.com/skink-profiler/skink/internal/symbols/kallsyms"
)

// interval is that of a recording at the default rate.
const interval = time.Millisecond

func try(o session.Options) error {
	o.Interval = interval
	return session.Try(o)
}

func checkSampler(self cast, sampler, gives string) Check {
	return outcome(sampler+"-sampler", try(session.Options{Sampler: sampler, Command: self.as(roleExit)}), gives)
}

func checkAttach(self cast) Check {
	const name = "attach"
	child, err := startWaiting(self.as(roleWait)...)
	if err != nil {
		return Check{name, Unknown, "cannot start a process to attach to: " + err.Error()}
	}
	defer child.end()
	perfRefusal := try(session.Options{Sampler: session.SamplerPerf, PIDs: []int{child.Process.Pid}})
	ptraceRefusal, err := self.traceFromSibling(child.Process.Pid)
	switch {
	case err != nil:
		return Check{name, Unknown, "the process that was to attach failed: " + err.Error()}
	case ptraceRefusal != nil && perfRefusal == nil:
		return Check{name, Limited, "record -p works, but very deep stacks, the stacks of waits and backtrace -p need ptrace; " + ptraceRefusal.Error()}
	}
	return outcome(name, ptraceRefusal, "record -p and backtrace -p work on this user's processes")
}

// checkPerfExtras covers what only the perf sampler can give.
func checkPerfExtras(allowed bool) (checks []Check) {
	for _, extra := range []struct {
		name  string
		check func(name string) Check
	}{
		{"system-wide", func(name string) Check {
			return outcome(name, try(session.Options{Sampler: session.SamplerPerf, System: true}), "record -a works")
		}},
		{"kernel-frames", withGrant(checkKernel)},
		{"hardware-events", func(name string) Check {
			return outcome(name, try(session.Options{Sampler: session.SamplerPerf, Event: "cycles"}), "record --event cycles works")
		}},
		{"locked-memory", withGrant(checkRings)},
	} {
		if allowed {
			checks = append(checks, extra.check(extra.name))
		} else {
			checks = append(checks, Check{extra.name, No, "it needs the perf sampler"})
		}
	}
	return checks
}

func withGrant(check func(name string, grant perfevent.Grant) Check) func(string) Check {
	return func(name string) Check {
		sampler, err := perfevent.Open(source.Config{Interval: interval})
		if err != nil {
			return Check{name, Unknown, err.Error()}
		}
		defer sampler.Close()
		return check(name, sampler.Grant())
	}
}

func checkKernel(name string, grant perfevent.Grant) Check {
	paranoid, _ := procfs.Sysctl("kernel.perf_event_paranoid")
	restrict, _ := procfs.Sysctl("kernel.kptr_restrict")
	// The kernel shows its addresses to all at these two settings, and up to kptr_restrict=1 to CAP_SYSLOG.
	var settings string
	if paranoid > 1 {
		settings += " kernel.perf_event_paranoid=1"
	}
	if restrict > 0 {
		settings += " kernel.kptr_restrict=0"
	}
	remedy := "run skink as root, or with the CAP_PERFMON and CAP_SYSLOG capabilities"
	switch {
	case restrict > 1:
		remedy = "kernel.kptr_restrict is 2, which hides them from root too; run: sudo sysctl" + settings
	case settings != "":
		remedy += ", or run: sudo sysctl" + settings
	}
	switch {
	case !grant.Kernel:
		return Check{name, No, "time in the kernel is counted, but has no frames of its own; " + remedy}
	case !kallsyms.Visible():
		return Check{name, Limited, "the kernel is sampled, but its functions' names are hidden; " + remedy}
	}
	return Check{name, Yes, "the kernel is sampled, and its functions are named"}
}

func checkRings(name string, grant perfevent.Grant) Check {
	rings := fmt.Sprintf("each CPU's ring has %d KiB, for %v of samples with %d KiB of stack",
		grant.Ring>>10, grant.Span, (grant.StackCopy+512)>>10)
	if grant.Short {
		return Check{name, Limited, rings + "; a busy machine may lose samples; " + perfevent.MoreRoom}
	}
	return Check{name, Yes, rings}
}
