package report

import (
	"fmt"

	"github.com/skink-profiler/skink/internal/profile"
)

const (
	// Time in the kernel with no caller is worth a hint from this share and this length.
	bareKernelPercent = 25
	leastBareKernel   = 50 * profile.Millisecond
)

// kernelHint says how to see which calls the kernel's time belongs to, if perf events were not allowed to tell.
func (p page) kernelHint() {
	var bare profile.Amount
	for path, self := range p.Paths() {
		id, caller := p.Path(path)
		switch f := &p.Functions[id]; {
		case f.Category != profile.CategoryKernel:
		case caller != profile.None:
			return // they were, and what is left has no caller
		case f.Name == "[kernel]":
			bare += self
		}
	}
	if p.Measure.IsTime() && p.Profile.Meta.Sampler == profile.SamplerPerf && bare >= max(leastBareKernel, p.Total/100*bareKernelPercent) {
		fmt.Fprintf(p.out, "%s of the CPU time is in the kernel, where this user may not sample. "+
			"To split it by call, record as root or with CAP_PERFMON, or use --sampler ptrace.\n", percent(bare, p.Total))
	}
}
