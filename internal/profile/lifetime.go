package profile

import "time"

// Alive is the End of a process, thread or marker while it is being recorded.
const Alive time.Duration = -1

// EndedBefore reports whether an End lies before a time.
func EndedBefore(end, at time.Duration) bool { return end != Alive && end < at }

// EndAt ends the processes and threads that are still Alive. An interval that is lasts to its thread's end.
func (p *Profile) EndAt(end time.Duration) {
	for _, process := range p.Processes {
		if process.End == Alive {
			process.End = end
		}
		for _, thread := range process.Threads {
			if thread.End == Alive {
				thread.End = end
			}
			for i := range thread.Markers {
				if m := &thread.Markers[i]; m.End == Alive {
					m.End = max(thread.End, m.Start)
				}
			}
		}
	}
}
