package markers

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/source/markers/wire"
)

const (
	backlog    = 4096
	maxCallers = 512 // connections that are open at a time
)

// Listener takes the rings that programs hand over at their first marker.
type Listener struct {
	sockets []int
	callers []caller
	busy    chan batch // nil unless callers are being heard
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
	if l.busy == nil {
		if l.answer(); len(l.callers) == 0 {
			return
		}
		// Anyone can send any file, and merely closing one can block.
		done, callers := make(chan batch, 1), l.callers
		l.busy, l.callers = done, nil
		go func() { done <- receive(callers, now) }()
		select {
		case b := <-done:
			done <- b
		case <-time.After(time.Second):
		}
	}
	select {
	case b := <-l.busy:
		l.busy, l.callers = nil, b.waiting
		for _, offer := range b.offers {
			pass(offer.ring, offer.err)
		}
	default:
	}
}

// Sockets returns the files that become readable when a program calls.
func (l *Listener) Sockets() []int {
	if l == nil {
		return nil
	}
	return l.sockets
}

// Hearing reports whether a program has called, and its ring has not been passed on yet.
func (l *Listener) Hearing() bool { return l != nil && (l.busy != nil || len(l.callers) > 0) }

func (l *Listener) answer() {
	for _, socket := range l.sockets {
		// To accept costs ten times as much as to ask, even if nobody is there.
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(socket), Events: unix.POLLIN}}, 0); ready == 0 {
			continue
		}
		for len(l.callers) < maxCallers {
			fd, _, err := unix.Accept4(socket, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
			if err != nil {
				break
			}
			l.callers = append(l.callers, caller{fd: fd})
		}
	}
}

// batch is what some callers have come to.
type batch struct {
	offers  []offer
	waiting []caller
}

type offer struct {
	ring *Ring
	err  error
}

func receive(callers []caller, now time.Duration) (b batch) {
	for _, c := range callers {
		c.since = cmp.Or(c.since, now)
		if !c.finish(now, func(ring *Ring, err error) { b.offers = append(b.offers, offer{ring, err}) }) {
			b.waiting = append(b.waiting, c)
		}
	}
	return b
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
					if err == nil {
						ring.SameUser = int(peer.Uid) == unix.Geteuid()
					}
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
	files := l.sockets
	for _, c := range l.callers {
		files = append(files, c.fd)
	}
	*l = Listener{}
	go func() { // with them go the files that are still on their way
		for _, fd := range files {
			_ = unix.Close(fd)
		}
	}()
}
