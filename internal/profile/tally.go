package profile

// Tally counts processes and threads as the system knows them. An exec starts another
// Process, with another main Thread, and neither counts again.
type Tally struct {
	forks     map[*Process]int // the row of the Process that each began as
	processes map[int]bool     // by that row
	tasks     map[task]*Process
	threads   int
}

type task struct{ fork, tid int }

// NewTally starts a count of some of p's threads.
func NewTally(p *Profile) *Tally {
	t := &Tally{forks: make(map[*Process]int, len(p.Processes)), processes: map[int]bool{}, tasks: map[task]*Process{}}
	latest := map[int]*Process{}
	for row, process := range p.Processes {
		// A PID is not used again at the very moment that it is given up.
		if before := latest[process.PID]; before != nil && p.Meta.Instants() && before.End >= process.Start {
			row = t.forks[before]
		}
		t.forks[process], latest[process.PID] = row, process
	}
	return t
}

// Fork returns the row of the first Process in the line of execs that led to one.
func (t *Tally) Fork(process *Process) int { return t.forks[process] }

// Add counts a thread, which must be new to t, and its process.
func (t *Tally) Add(process *Process, thread *Thread) {
	key := task{t.forks[process], thread.TID}
	if before := t.tasks[key]; (before == nil || before == process) && thread.Name != RestThread {
		t.threads++
	}
	t.processes[key.fork], t.tasks[key] = true, process
}

// Counts returns how many have been added.
func (t *Tally) Counts() (processes, threads int) { return len(t.processes), t.threads }
