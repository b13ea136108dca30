//go:build linux

package stop

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"sync"

	"github.com/skink-profiler/skink/internal/linux/procfs"
)

// parents says which threads may get SIGCHLD: the kernel sends it to the one that forked.
type parents struct {
	children map[int]map[int]bool // by parent; nil until all processes have been listed
	noted    int
}

func childrenFile(tid int) string { return procfs.Path(tid, "task/"+strconv.Itoa(tid)+"/children") }

// listsChildren is true of a kernel that was built with CONFIG_PROC_CHILDREN, as those of distributions are.
var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat(childrenFile(os.Getpid()))
	return !errors.Is(err, fs.ErrNotExist)
})

func (ps *parents) note(child procfs.Identity) {
	const most = 1 << 14 // by then most have ended
	if ps.noted++; ps.noted > most {
		*ps = parents{}
	}
	if ps.children == nil {
		return
	}
	if ps.children[child.ParentPID] == nil {
		ps.children[child.ParentPID] = map[int]bool{}
	}
	ps.children[child.ParentPID][child.PID] = true
}

// hasChildren answers for the thread's whole process if the kernel does not say which thread forked.
func (ps *parents) hasChildren(t *thread) bool {
	if listsChildren() {
		children, _ := os.ReadFile(childrenFile(t.TID))
		return len(children) > 0
	}
	if ps.children == nil {
		*ps = parents{children: map[int]map[int]bool{}}
		pids, _ := procfs.Processes()
		ps.noted = -len(pids)
		for _, pid := range pids {
			if id, err := procfs.Identify(pid); err == nil {
				ps.note(id)
			}
		}
	}
	children := ps.children[t.PID]
	maps.DeleteFunc(children, func(pid int, _ bool) bool { return !exists(pid) })
	return len(children) > 0
}
