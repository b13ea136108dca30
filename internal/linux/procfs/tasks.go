package procfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Task names a thread.
type Task struct{ PID, TID int }

// Identity is who a thread is, from its status file.
type Identity struct {
	Task
	ParentPID int
	Name      string
	UID       int  // the real one
	Exited    bool // it is a zombie, or about to vanish
}

// Identify describes the thread with an ID, which need not be a main thread.
func Identify(tid int) (Identity, error) {
	text, err := os.ReadFile(Path(tid, "status"))
	if err != nil {
		return Identity{}, err
	}
	id := Identity{Task: Task{TID: tid}}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":\t")
		switch key {
		case "Name":
			id.Name = unescapeName.Replace(value)
		case "State":
			id.Exited = strings.HasPrefix(value, "Z") || strings.HasPrefix(value, "X")
		case "Tgid":
			id.PID, _ = strconv.Atoi(value)
		case "PPid":
			id.ParentPID, _ = strconv.Atoi(value)
		case "Uid":
			realUID, _, _ := strings.Cut(value, "\t")
			id.UID, _ = strconv.Atoi(realUID)
			if id.PID != 0 { // it is 0 while the thread is being released
				return id, nil
			}
		}
	}
	return Identity{}, fmt.Errorf("thread %d: %w", tid, fs.ErrNotExist)
}

var unescapeName = strings.NewReplacer(`\\`, `\`, `\n`, "\n")

// Processes lists every process.
func Processes() ([]int, error) { return numberedEntries("/proc") }

// Alive reports whether any thread of a process still runs. Its main thread need not.
func Alive(pid int) bool {
	if id, err := Identify(pid); err != nil || !id.Exited {
		return err == nil
	}
	tids, _ := Threads(pid)
	return len(tids) > 1
}

// Targets turns the IDs that a user gave into distinct running processes. A thread stands for its process.
func Targets(ids []int) ([]int, error) {
	var pids []int
	for _, tid := range ids {
		id, err := Identify(tid)
		switch {
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("process %d belongs to another user, and /proc is mounted with hidepid; run skink as that user or as root", tid)
		case err != nil:
			return nil, fmt.Errorf("there is no process %d; find the PID with pgrep or ps, in the container where skink runs", tid)
		case id.PID == os.Getpid():
			return nil, fmt.Errorf("process %d is skink itself; name another", tid)
		case !Alive(id.PID):
			return nil, fmt.Errorf("process %d has exited, and its parent has not yet waited for it; name a running one", tid)
		case !slices.Contains(pids, id.PID):
			pids = append(pids, id.PID)
		}
	}
	return pids, nil
}

// Family returns the processes and all that descend from them, parents first. It leaves out the caller's own.
func Family(pids []int) []int { return descendants(pids, os.Getpid()) }

// Descendants is Family with the caller's own.
func Descendants(pids []int) []int { return descendants(pids, 0) }

func descendants(pids []int, except int) []int {
	all, _ := Processes()
	parents, children := map[int]int{}, map[int][]int{}
	for _, pid := range all {
		if id, err := Identify(pid); err == nil && pid != except {
			parents[pid] = id.ParentPID
			children[id.ParentPID] = append(children[id.ParentPID], pid)
		}
	}
	seen := map[int]bool{}
	var family []int
	var add func(pid int)
	add = func(pid int) {
		if _, exists := parents[pid]; exists && !seen[pid] {
			seen[pid] = true
			family = append(family, pid)
			for _, child := range children[pid] {
				add(child)
			}
		}
	}
	for _, pid := range pids {
		add(pid)
	}
	return family
}

// Existing is a process that ran before the recording.
type Existing struct {
	Identity
	Threads []Identity // those that have not exited
	Code    Code
}

// Survey reads what a recording needs to know of a running process.
func Survey(pid int) (*Existing, error) {
	id, err := Identify(pid)
	if err != nil {
		return nil, err
	}
	p := &Existing{Identity: id}
	tids, _ := Threads(pid)
	for _, tid := range tids {
		if thread, err := Identify(tid); err == nil && !thread.Exited {
			p.Threads = append(p.Threads, thread)
		}
	}
	if len(p.Threads) == 0 {
		return nil, fmt.Errorf("process %d: %w", pid, fs.ErrNotExist)
	}
	p.Code = ReadCode(pid)
	return p, nil
}
