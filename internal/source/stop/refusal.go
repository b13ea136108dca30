//go:build linux

package stop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/launch"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/peek"
	"github.com/skink-profiler/skink/internal/source/stop/tracer"
)

const (
	yamaScope         = "kernel.yama.ptrace_scope"
	forbiddenByPolicy = "a seccomp filter or a security module forbids it; in a container, add the SYS_PTRACE capability"
	capable           = "run skink as root, or give it CAP_SYS_PTRACE"
)

var errSanitizer = errors.New("it is built with a sanitizer that traces the program itself to look for leaks; " +
	"set LSAN_OPTIONS=detect_leaks=0 to let skink stop it")

var errExposing = errors.New("a signal that it ignores, such as SIGCHLD or SIGWINCH, could then cut a call of another thread short")

// Allowed says why not even a command that skink starts may be stopped, if so.
func Allowed() error {
	if err := tracer.Allowed(); err != nil {
		return fmt.Errorf("ptrace: %w: %s", err, forbiddenByPolicy)
	}
	if scope, _ := procfs.Sysctl(yamaScope); scope == 3 || scope == 2 && !tracer.Privileged() {
		return fmt.Errorf("ptrace: %w: %s", unix.EPERM, explainScope(scope))
	}
	return nil
}

// AllowedFor says why a running thread may not be stopped, if so. The error wraps unix.ESRCH if it has ended.
func AllowedFor(task event.Task) error {
	// Reading where a thread sleeps takes the same permission as tracing it.
	_, err := peek.ReadCall(task.TID)
	if errors.Is(err, fs.ErrPermission) || procfs.ReadStatus(task.TID).Tracer() != 0 && !isTracedByHelper(task.TID) {
		return denied.explain(task)
	}
	return nil
}

// isTracedByHelper also counts a thread that was a moment ago, and has no tracer now.
func isTracedByHelper(tid int) bool {
	if tracer := procfs.ReadStatus(tid).Tracer(); tracer != 0 {
		id, err := procfs.Identify(tracer)
		return err != nil || procfs.Name(id.PID) == launch.HelperName
	}
	_, err := peek.ReadCall(tid)
	return !errors.Is(err, fs.ErrPermission) && tracer.Allowed() == nil
}

// explain adds the cause and the way out.
func (r refusal) explain(task event.Task) error {
	id, err := procfs.Identify(task.TID)
	switch {
	case r == sanitized:
		return errSanitizer
	case r == exposing:
		return errExposing
	case r == fragile:
		return ErrFragile
	case r == gone || err != nil || !procfs.RunsOn(task.TID):
		return fmt.Errorf("process %d has exited: %w", task.PID, unix.ESRCH)
	}
	return &DenialError{task.PID, obstacle(id)}
}

// DenialError is the kernel's refusal to let skink trace a process.
type DenialError struct {
	PID    int
	Reason string
}

func (e *DenialError) Error() string {
	return fmt.Sprintf("cannot trace process %d: %v: %s", e.PID, unix.EPERM, e.Reason)
}

func (e *DenialError) Unwrap() error { return unix.EPERM }

// Reason returns why a process is not stopped, in words that are the same for the next such process.
func Reason(refusal error) string {
	if denial, ok := errors.AsType[*DenialError](refusal); ok {
		return denial.Reason
	}
	return refusal.Error()
}

func obstacle(id procfs.Identity) string {
	scope, _ := procfs.Sysctl(yamaScope)
	_, hidden := os.Readlink(procfs.Path(id.TID, "exe"))
	switch other := procfs.ReadStatus(id.TID).Tracer(); {
	case other != 0:
		return fmt.Sprintf("it is already traced by %q (%d), and can have only one tracer; detach that first", procfs.Name(other), other)
	case scope == 3:
		return explainScope(scope)
	case tracer.Privileged():
	case id.UID != os.Getuid():
		return fmt.Sprintf("it belongs to another user (%d); run skink as that user or as root, or give it CAP_SYS_PTRACE", id.UID)
	case errors.Is(hidden, fs.ErrPermission):
		return "it has other privileges than skink, or has made itself undumpable; " + capable
	case scope > 0:
		return explainScope(scope)
	}
	return forbiddenByPolicy
}

func explainScope(scope int) string {
	if scope == 3 {
		return yamaScope + " is 3, which forbids all tracing until the next boot"
	}
	return fmt.Sprintf("%s is %d; %s, or run: sudo sysctl %[1]s=0", yamaScope, scope, capable)
}
