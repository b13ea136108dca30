package markers

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/markers/wire"
)

const (
	backlog    = 4096
	maxCallers = 256 // connections that are open at a time
)

// Listener takes the rings that programs hand over at their first marker. It never waits.
type Listener struct {
	sockets []int
	callers []caller
}

// caller is a connection whose ring has not come yet.
type caller struct {
	fd    int
	since time.Duration
}

// Listen takes the rings of some processes and their descendants; 0 stands for all.
// An address that is taken is no error, since Search finds rings too.
func Listen(pids []int) *Listener {
	l := &Listener{}
	for _, pid := range pids {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			break
		}
		if unix.Bind(fd, &unix.SockaddrUnix{Name: wire.Socket(pid)}) != nil || unix.Listen(fd, backlog) != nil {
			_ = unix.Close(fd)
			continue
		}
		l.sockets = append(l.sockets, fd)
	}
	return l
}

// Accept passes on each ring that has come, or why it cannot be read. Its PID is the one that the kernel says sent it.
func (l *Listener) Accept(now time.Duration, pass func(*Ring, error)) {
	l.callers = slices.DeleteFunc(l.callers, func(c caller) bool { return c.finish(now, pass) })
	for _, socket := range l.sockets {
		for n := 0; n < backlog && len(l.callers) < maxCallers; n++ {
			fd, _, err := unix.Accept4(socket, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
			if err != nil {
				break
			}
			if c := (caller{fd, now}); !c.finish(now, pass) {
				l.callers = append(l.callers, c)
			}
		}
	}
}

// finish reports whether it is done with the connection.
func (c caller) finish(now time.Duration, pass func(*Ring, error)) bool {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(c.fd, []byte{0}, control, unix.MSG_CMSG_CLOEXEC)
	if errors.Is(err, unix.EAGAIN) && now-c.since < wire.LeaseSeconds*time.Second {
		return false
	}
	peer, unknown := unix.GetsockoptUcred(c.fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	_ = unix.Close(c.fd)
	if err != nil {
		return true
	}
	messages, _ := unix.ParseSocketControlMessage(control[:size])
	for _, message := range messages {
		files, _ := unix.ParseUnixRights(&message)
		for _, fd := range files {
			if unknown == nil {
				if ring, err := claim(ownFile(fd), int(peer.Pid), 0); !errors.Is(err, errNoRing) && !errors.Is(err, errClaimed) {
					pass(ring, err)
				}
			}
			_ = unix.Close(fd)
		}
	}
	return true
}

// Close stops listening.
func (l *Listener) Close() {
	for _, c := range l.callers {
		_ = unix.Close(c.fd)
	}
	for _, fd := range l.sockets {
		_ = unix.Close(fd)
	}
	*l = Listener{}
}
