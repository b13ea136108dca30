//go:build linux

package launch

import (
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// HelperName is the name of skink's helper, a second process that runs the same binary. It
// lacks "skink", so that ending skink by name leaves the helper to finish what it is doing.
const HelperName = "stop-helper"

const self = "/proc/self/exe"

// Helper is skink's end of its helper.
type Helper struct {
	PID    int
	Socket int // it keeps the boundaries between messages
}

// Service is what the helper does. It returns once the socket has been closed and its work is done.
// It calls reap, from any goroutine, to take the end of a thread that it traces.
type Service func(socket int, reap func(tid int))

func socketPair() (pair [2]int, err error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
}

func explainHelper(err error) error {
	return fmt.Errorf("cannot start skink's helper through %s: %w", self, err)
}

// StartHelper starts the helper in a session of its own, where no signal to skink's job reaches it.
func StartHelper() (Helper, error) {
	pair, err := socketPair()
	if err != nil {
		return Helper{}, explainHelper(err)
	}
	defer func() { _ = unix.Close(pair[1]) }()
	const closed = ^uintptr(0)
	pid, err := syscall.ForkExec(self, []string{HelperName, "3"}, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{closed, closed, closed, uintptr(pair[1])}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = unix.Close(pair[0])
		return Helper{}, explainHelper(err)
	}
	go awaitEnd(pid, 0)
	return Helper{pid, pair[0]}, nil
}

// RunHelper does nothing unless this process is the helper, and then never returns. It is
// called during initialisation, which runs on the main thread and spares the helper the rest of it.
func RunHelper(serve Service) {
	if len(os.Args) < 2 || os.Args[0] != HelperName {
		return
	}
	name := []byte(HelperName + "\x00")
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0, 0, 0)
	socket := inheritedSocket(os.Args[1])
	if len(os.Args) > 4 {
		runParent(serve, socket, inheritedSocket(os.Args[2]), os.Args[3], os.Args[4:])
	} else {
		signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGTSTP)
		letGoOfFiles()
		serve(socket, func(tid int) { awaitEnd(tid, unix.WALL|unix.WNOHANG) })
	}
	os.Exit(0)
}

func inheritedSocket(number string) int {
	fd, _ := strconv.Atoi(number)
	unix.CloseOnExec(fd)
	return fd
}

// letGoOfFiles keeps a helper that outlives skink from holding a pipe open or a mount busy.
func letGoOfFiles() {
	_ = os.Chdir("/")
	null, _ := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Dup3(null, fd, unix.O_CLOEXEC)
		}
	}
}
