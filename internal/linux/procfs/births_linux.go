package procfs

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Births finds new threads and processes without tracing their parents. The kernel hands out
// IDs in order and shows the latest, so a look costs one read while none starts. The zero value is ready.
type Births struct {
	file   File
	last   int
	parent int // the process of the last task that was found
	absent []absentID
	room   Text
}

// absentID was handed out, but had no task: that has ended, or is still being made.
type absentID struct {
	id         int
	since, due time.Duration
}

// Look calls found for each task that has started since the last look and still exists, in order of birth. It reports
// false, and finds none, the first time and after too many births: the caller then has to list all tasks itself.
// Of a thread other than the main one, only the Task may be given.
func (b *Births) Look(now time.Duration, found func(Identity)) bool {
	const (
		mostAtOnce          = 4096
		longestFork, sooner = 2 * time.Second, 100 * time.Microsecond
	)
	from := b.last
	if b.last = b.latestID(); from == 0 || b.last < from || b.last-from > mostAtOnce {
		b.absent = nil
		return false
	}
	for id := from + 1; id <= b.last; id++ {
		b.absent = append(b.absent, absentID{id: id, since: now})
	}
	for i := range b.absent {
		a := &b.absent[i]
		if now < a.due {
			continue
		}
		a.due = now + sooner + (now-a.since)/2
		if _, err := unix.Getpgid(a.id); errors.Is(err, unix.ESRCH) {
			continue
		}
		// Threads come in crowds, and the null signal tells whose they are far sooner than a file does.
		if b.parent != 0 && b.parent != a.id && unix.Tgkill(b.parent, a.id, 0) == nil {
			found(Identity{Task: Task{PID: b.parent, TID: a.id}})
		} else if id, err := Identify(a.id); err == nil {
			b.parent = id.PID
			found(id)
		}
		a.id = 0
	}
	b.absent = slices.DeleteFunc(b.absent, func(a absentID) bool { return a.id == 0 || a.due-a.since > longestFork })
	return true
}

// latestID returns 0 if it is not known. A container may fake loadavg, and a kernel may lack the other file.
func (b *Births) latestID() int {
	for _, path := range []string{"/proc/sys/kernel/ns_last_pid", "/proc/loadavg"} {
		if b.file == 0 {
			fd, _ := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
			b.file = File(max(fd, 0))
		}
	}
	n, _ := unix.Pread(int(b.file), b.room[:], 0)
	text := bytes.TrimSpace(b.room[:max(n, 0)])
	id, _ := strconv.Atoi(string(text[bytes.LastIndexByte(text, ' ')+1:]))
	return id
}

// Close closes the file that Look reads.
func (b *Births) Close() { b.file.Close() }
