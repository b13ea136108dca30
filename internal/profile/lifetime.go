package profile

import "time"

// Alive is the End of a process or thread while it is being recorded.
const Alive time.Duration = -1

// EndAt ends the processes and threads that are still Alive.
func (p *Profile) EndAt(end time.Duration) {
	for _, process := range p.Processes {
		if process.End == Alive {
			process.End = end
		}
		for _, thread := range process.Threads {
			if thread.End == Alive {
				thread.End = end
			}
		}
	}
}
