//go:build linux

// Package launch starts the command to be profiled and stands in for it: the
// command keeps skink's terminal and files, gets the signals sent to skink, and
// gives skink its exit status.
package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/launch/inherit"
)

// Command is a program to run.
type Command struct {
	Path string
	Args []string
	Env  []string
	// Adopts has the command's parent, and not init, adopt the command's orphans. It is set before the start.
	Adopts      bool
	PID, Parent int // once started

	status syscall.WaitStatus
	cpu    time.Duration
	ended  chan struct{}

	adoptsNoMore atomic.Bool
}

// Find looks the command up as a shell would.
func Find(args []string) (*Command, error) {
	path, err := exec.LookPath(args[0])
	switch {
	case err == nil || errors.Is(err, exec.ErrDot): // PATH is the user's own choice
		return &Command{Path: path, Args: args, Env: os.Environ(), ended: make(chan struct{})}, nil
	case errors.Is(err, exec.ErrNotFound):
		if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s: command not found; for the file in this folder, write ./%[1]s", args[0])
		}
		return nil, fmt.Errorf("%s: command not found; check the name and PATH", args[0])
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: no such file; check the path", args[0])
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%s: permission denied; is it executable (chmod +x)?", args[0])
	}
	return nil, fmt.Errorf("%s: cannot run it: %w", args[0], errors.Unwrap(err))
}

// Start runs the command. prepare, unless it is nil, first gets the ID of the thread that is going to fork.
func (c *Command) Start(prepare func(tid int) error) error {
	adoptOrphans(c.Adopts)
	err := c.onParentThread(func() (err error) {
		if prepare != nil {
			if err := prepare(unix.Gettid()); err != nil {
				return err
			}
		}
		if c.PID, err = inherit.ForkExec(c.Path, c.Args, c.Env); err != nil {
			return c.explainStart(err)
		}
		return nil
	})
	if err == nil {
		c.Parent = os.Getpid()
		go func() { c.finish(awaitEnd(c.PID, 0)) }()
		if c.Adopts {
			go c.reapStrays()
		}
	}
	return err
}

// onParentThread runs start on a thread that does nothing else until the command ends. A child
// takes its priority from the thread that forks, and PR_SET_PDEATHSIG fires when that thread ends.
func (c *Command) onParentThread(start func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that what start did to the thread ends with it
		err := start()
		if result <- err; err == nil {
			<-c.ended
		}
	}()
	return <-result
}

func (c *Command) explainStart(err error) error {
	return fmt.Errorf("%s: cannot start it: %w%s", c.Path, err, c.startHint(err))
}

// startHint explains the errors of exec that are about something other than they seem.
func (c *Command) startHint(err error) string {
	var head [256]byte
	if info, err := os.Stat(c.Path); err == nil && !info.Mode().IsRegular() {
		return "; it is not a regular file"
	}
	if file, err := os.Open(c.Path); err == nil {
		_, _ = file.Read(head[:])
		file.Close()
	}
	line, _, _ := strings.Cut(string(head[:]), "\n")
	interpreter, isScript := strings.CutPrefix(line, "#!")
	switch {
	case strings.HasPrefix(line, "\ufeff#!"):
		return "; remove the byte-order mark before its #! line"
	case isScript && strings.HasSuffix(line, "\r"):
		return "; its #! line ends in a carriage return, so save it with Unix line ends"
	case isScript && errors.Is(err, syscall.ENOENT):
		return fmt.Sprintf("; its interpreter, %s, is missing", strings.Trim(interpreter, " \x00"))
	case errors.Is(err, syscall.ENOENT):
		return "; its dynamic loader is missing, so it may be built for another system"
	case errors.Is(err, syscall.ENOEXEC):
		return "; it is corrupt, built for another machine, or a script with no #! line"
	}
	return ""
}

// end is how a process ended.
type end struct {
	PID    int32 // 0 or less if none did
	Status syscall.WaitStatus
	CPU    time.Duration
}

// awaitEnd is wait4.
func awaitEnd(pid, options int) (e end) {
	for {
		var usage syscall.Rusage
		if pid, err := syscall.Wait4(pid, &e.Status, options, &usage); !errors.Is(err, unix.EINTR) {
			e.PID, e.CPU = int32(pid), time.Duration(usage.Utime.Nano()+usage.Stime.Nano())
			return e
		}
	}
}

func (c *Command) finish(e end) {
	c.status, c.cpu = e.Status, e.CPU
	close(c.ended)
}

// Ended is closed once the command has ended.
func (c *Command) Ended() <-chan struct{} { return c.ended }

// CPUTime waits for the end, and returns what the kernel charged the command
// and the descendants that it waited for, or 0 if that is not known.
func (c *Command) CPUTime() time.Duration {
	<-c.ended
	return c.cpu
}

// Status waits for the end, and returns the status that a shell would report with the signal behind it, if any.
func (c *Command) Status() (int, os.Signal) {
	<-c.ended
	if c.status.Signaled() {
		return 128 + int(c.status.Signal()), c.status.Signal()
	}
	return c.status.ExitStatus(), nil
}
