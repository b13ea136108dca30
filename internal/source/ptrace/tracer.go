//go:build linux

package ptrace

import (
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tracer is an OS thread. The kernel takes requests for a tracee only from the thread that seized it.
type tracer struct {
	tid  int
	jobs chan func()
	done chan struct{}
}

func startTracer() *tracer {
	t := &tracer{jobs: make(chan func()), done: make(chan struct{})}
	go t.serve()
	<-t.done
	return t
}

func (t *tracer) serve() {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// Go never ends the main thread. Occupy it until another has been found.
		defer runtime.UnlockOSThread()
		found := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			close(found)
			t.serve()
		}()
		<-found
		return
	}
	t.tid = unix.Gettid()
	wakePromptly()
	t.done <- struct{}{}
	for job := range t.jobs {
		job()
		t.done <- struct{}{}
	}
}

// do runs job on the thread, and waits for it.
func (t *tracer) do(job func()) {
	t.jobs <- job
	<-t.done
}

// end ends the thread, at which the kernel lets all its tracees go. PTRACE_DETACH
// would need each of them stopped, and so would interrupt every call that waits.
func (t *tracer) end() {
	close(t.jobs)
	for unix.Tgkill(os.Getpid(), t.tid, 0) == nil {
		time.Sleep(100 * time.Microsecond)
	}
}

// wakePromptly asks for a CPU as soon as the calling thread wakes, since a tracee may be waiting for it.
// A short slice does that for any user, from Linux 6.12.
func wakePromptly() {
	const urgentNice, shortestSlice = -10, 100 * time.Microsecond
	attr, err := unix.SchedGetAttr(0, 0)
	if err != nil || attr.Policy != unix.SCHED_NORMAL {
		return
	}
	attr.Runtime = uint64(shortestSlice)
	for _, attr.Nice = range []int32{attr.Nice, min(attr.Nice, urgentNice)} {
		_ = unix.SchedSetAttr(0, attr, 0)
	}
}

// muteNews keeps a tracee's stop from signalling the tracer, except in nap, and returns how to undo that.
// Go's handler would otherwise run during each stop, and cost the tracee an interrupt to send.
func muteNews() (restore func()) {
	usual := swapAction(unix.SIGCHLD, new(sigaction))
	return func() { swapAction(unix.SIGCHLD, &usual) }
}

// nap sleeps for a time, or until a tracee has news: the kernel sends SIGCHLD
// to the tracing thread by preference. Going through Go's scheduler would wake
// two more threads each time.
func nap(d time.Duration) (news bool) {
	if d <= 0 {
		return true
	}
	set, timeout := bit(unix.SIGCHLD), unix.NsecToTimespec(int64(d))
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_BLOCK, uintptr(unsafe.Pointer(&set)), 0, sigsetSize, 0, 0)
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&set)), 0, uintptr(unsafe.Pointer(&timeout)), sigsetSize, 0, 0)
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_UNBLOCK, uintptr(unsafe.Pointer(&set)), 0, sigsetSize, 0, 0)
	return errno == 0
}
