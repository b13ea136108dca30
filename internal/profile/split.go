package profile

import (
	"slices"
	"time"
)

// SplitOff moves the samples up to a time into a profile of their own, which ends then and
// has only the threads that they belong to. A wait that spans the time is divided.
func (p *Profile) SplitOff(at time.Duration) *Profile {
	part := p.cloneTables()
	part.Meta.Duration = at
	for _, old := range p.Processes {
		process := Process{PID: old.PID, ParentPID: old.ParentPID, Name: old.Name, Identity: old.Identity}
		process.Start, process.End = min(old.Start, at), endBy(old.End, at)
		for _, t := range old.Threads {
			thread := &Thread{TID: t.TID, Name: t.Name, Start: min(t.Start, at), End: endBy(t.End, at)}
			for id, samples := range t.Tables() {
				*thread.Table(id) = samples.splitOff(at, t.Start)
			}
			if thread.HasSamples() {
				process.Threads = append(process.Threads, thread)
			}
		}
		if len(process.Threads) > 0 {
			process.Mappings = slices.DeleteFunc(slices.Clone(old.Mappings), func(m Mapping) bool { return m.Time > at })
			part.Processes = append(part.Processes, &process)
		}
	}
	return part
}

func endBy(end, at time.Duration) time.Duration {
	if EndedBefore(end, at) {
		return end
	}
	return at
}

func (s *Samples) splitOff(at, born time.Duration) Samples {
	n := s.upTo(at)
	before := s.Rows(0, n)
	*s = s.copyFrom(n)
	for i, end := range s.Time {
		if earlier := s.Weight[i] - Amount(end-at); earlier > 0 && s.State[i] != Running && born < at {
			before.Append(at, s.Stack[i], earlier, s.State[i])
			s.Weight[i] -= earlier
		}
	}
	return before
}
