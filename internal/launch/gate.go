//go:build linux

package launch

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// gateName is the argv[0] with which skink runs as a gate. The socket's number, the path and the arguments follow.
const gateName = "skink-gate"

// Gate is a process that waits to become the command, so that a tracer can seize it first.
//
// PTRACE_TRACEME would need no gate, but it sends the command a SIGTRAP that
// kills it if skink dies at that moment, and it cannot preserve job control.
type Gate struct {
	command *Command
	socket  *os.File
}

func init() {
	if len(os.Args) > 3 && os.Args[0] == gateName {
		runGate(os.Args[1], os.Args[2], os.Args[3:])
	}
}

// runGate runs on the main thread, as all initialisation does.
func runGate(socketNumber, path string, args []string) {
	fd, _ := strconv.Atoi(socketNumber)
	unix.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), gateName)
	message := []byte{0}
	_, _ = socket.Write(message)
	_, _ = socket.Read(message) // if skink has died, the command runs without it
	var errno syscall.Errno
	errors.As(syscall.Exec(path, args, os.Environ()), &errno)
	_, _ = socket.Write([]byte{byte(errno)})
	const cannotRun = 127
	os.Exit(cannotRun)
}

// StartGate starts the command's process, but not yet its program.
func (c *Command) StartGate() (*Gate, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, c.explainStart(err)
	}
	g := &Gate{c, os.NewFile(uintptr(pair[0]), gateName)}
	// It is inherited under its own number, since any other may be one of the user's.
	_, _ = unix.FcntlInt(uintptr(pair[1]), unix.F_SETFD, 0)
	err = c.onParentThread(func() error {
		return c.spawn("/proc/self/exe", append([]string{gateName, strconv.Itoa(pair[1]), c.Path}, c.Args...))
	})
	_ = unix.Close(pair[1])
	if err != nil {
		g.Close()
		return nil, fmt.Errorf("%s: cannot start it through /proc/self/exe: %w", c.Path, err)
	}
	_, _ = g.socket.Read([]byte{0}) // from here on, its next exec is the command's
	return g, nil
}

// Open lets the gate exec the command.
func (g *Gate) Open() { _, _ = g.socket.Write([]byte{0}) }

// Failure says why a gate ended without having become the command.
func (g *Gate) Failure() error {
	errno := []byte{byte(syscall.EINTR)} // if it says nothing, a signal ended it
	_, _ = g.socket.Read(errno)
	return g.command.explainStart(syscall.Errno(errno[0]))
}

// Close releases skink's end of the gate.
func (g *Gate) Close() { g.socket.Close() }
