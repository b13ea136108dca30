// Package procfs reads what Linux says of a process under /proc.
//
// It owns the text formats of those files. A process can end at any moment, so every answer may be an
// error.
package procfs

import (
	"os"
	"strconv"
	"strings"
)

// Path returns the path of a file in the folder of a process or thread.
func Path(id int, name string) string { return "/proc/" + strconv.Itoa(id) + "/" + name }

// Threads lists a process's threads.
func Threads(pid int) ([]int, error) { return numberedEntries(Path(pid, "task")) }

// Name returns a thread's name, or "" if it has gone.
func Name(tid int) string {
	name, _ := os.ReadFile(Path(tid, "comm"))
	return strings.TrimSuffix(string(name), "\n")
}

// Executable returns the path that a process's program has or had, or "".
func Executable(pid int) string {
	path, _ := os.Readlink(Path(pid, "exe"))
	return strings.TrimSuffix(path, " (deleted)")
}

// Sysctl returns a numeric kernel setting, such as "kernel.perf_event_paranoid".
func Sysctl(name string) (int, error) {
	text, err := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

func numberedEntries(path string) ([]int, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var ids []int
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}
