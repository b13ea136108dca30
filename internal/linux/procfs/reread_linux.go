package procfs

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// File is a file under /proc that is read again and again. Opening one costs several times as much
// as reading it, so it stays open while descriptors last. It is a descriptor, or 0 while it is closed.
type File int

// Text has room for the start of any File.
type Text [1024]byte

// sparedFrom is the first of the descriptors that are left to the rest of skink.
var sparedFrom = sync.OnceValue(func() File {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return File(min(limit.Cur, 1<<20) / 2)
})

// growTable enlarges the table of descriptors in one step, in the background. The kernel would double it
// again and again, and each time keep the caller for an RCU grace period, in which it sees no thread.
var growTable = sync.OnceFunc(func() {
	go func() {
		if root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			if high, err := unix.FcntlInt(uintptr(root), unix.F_DUPFD_CLOEXEC, min(int(sparedFrom()), 1<<14)); err == nil {
				_ = unix.Close(high)
			}
			_ = unix.Close(root)
		}
	}()
})

// Open opens a file in a thread's folder, unless f is open.
func (f *File) Open(tid int, name string) error {
	if *f != 0 {
		return nil
	}
	fd, err := unix.Open(Path(tid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		*f = File(fd)
	}
	const nearlyFull = 40 // of the 64 with which a table starts
	if fd >= nearlyFull {
		growTable()
	}
	return err
}

// Close closes f, unless it is closed.
func (f *File) Close() {
	if *f != 0 {
		_ = unix.Close(int(*f))
		*f = 0
	}
}

// Release closes f if descriptors are short.
func (f *File) Release() {
	if *f >= sparedFrom() {
		f.Close()
	}
}

// Read opens f if need be, and returns as much of its text as fits into room.
func (f *File) Read(tid int, name string, room *Text) ([]byte, error) {
	if err := f.Open(tid, name); err != nil {
		return nil, err
	}
	n, err := unix.Pread(int(*f), room[:], 0)
	f.Release()
	return room[:max(n, 0)], err
}

// Thread holds the files that show what a thread is doing. The zero value needs only its TID.
type Thread struct {
	TID                             int
	schedstat, stat, syscall, sched File
}

// Counters reports false if the thread has gone.
func (t *Thread) Counters(room *Text) (Counters, bool) {
	text, _ := t.schedstat.Read(t.TID, "schedstat", room)
	return ParseCounters(text), len(text) > 0
}

// Stat reports false if the thread has gone.
func (t *Thread) Stat(room *Text) (Stat, bool) {
	name := ""
	if t.stat == 0 {
		name = ThreadStat(t.TID)
	}
	text, _ := t.stat.Read(t.TID, name, room)
	return ParseStat(text)
}

// Syscall returns the text of the file of that name.
func (t *Thread) Syscall(room *Text) ([]byte, error) { return t.syscall.Read(t.TID, "syscall", room) }

// LastRun is as ParseLastRun. Before Linux 6.15, only kernels built with CONFIG_SCHED_DEBUG tell.
func (t *Thread) LastRun(room *Text) time.Duration {
	text, _ := t.sched.Read(t.TID, "sched", room)
	return ParseLastRun(text)
}

// VoluntarySwitches returns how often the thread has given up its CPU, or 0 if it has gone.
func (t *Thread) VoluntarySwitches() int64 {
	var file File
	defer file.Close()
	if file.Open(t.TID, "status") != nil {
		return 0
	}
	var text [4 << 10]byte
	n, _ := unix.Read(int(file), text[:])
	status := Status(text[:max(n, 0)])
	if n == len(text) { // as with very many groups or CPUs
		status = ReadStatus(t.TID)
	}
	return int64(status.Number("voluntary_ctxt_switches", 10))
}

// Close closes the files.
func (t *Thread) Close() {
	for _, f := range []*File{&t.schedstat, &t.stat, &t.syscall, &t.sched} {
		f.Close()
	}
}

// ProcessClock returns the CPU time of a whole process, with its ended threads, or 0 if that is not known.
func ProcessClock(pid int) time.Duration {
	used, _ := ReadProcessClock(pid)
	return used
}

// ReadProcessClock tells a process that has been reaped from one that has yet to run. It needs no permission.
func ReadProcessClock(pid int) (time.Duration, bool) {
	const schedulerClock = 2 // as clock_getcpuclockid makes it
	var ts unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &ts)
	return time.Duration(ts.Nano()), err == nil
}
