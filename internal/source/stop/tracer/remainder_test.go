//go:build linux

package tracer

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/peek"
)

var self = event.Task{PID: os.Getpid(), TID: os.Getpid()}

// pinned returns the address of a list that stays where it is until the end of the test.
func pinned[T any](t interface{ Cleanup(func()) }, list []T) uint64 {
	var pins runtime.Pinner
	first := unsafe.SliceData(list)
	pins.Pin(first)
	t.Cleanup(pins.Unpin)
	return uint64(uintptr(unsafe.Pointer(first)))
}

func ownCall(name string, args ...uint64) *call {
	made := invocation{number: numberOf(arch.Host(), name)}
	copy(made.args[:], args)
	return newCall(self, arch.Host(), made)
}

func socketPair(t *testing.T, kind int) uint64 {
	t.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, kind, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = unix.Close(pair[0]), unix.Close(pair[1]) })
	return uint64(pair[0])
}

// However a writev is cut, again and again, the calls that follow name each of its bytes once and in order.
func TestRemainderSendsEveryByteOnce(t *testing.T) {
	socket := socketPair(t, unix.SOCK_STREAM)
	rapid.Check(t, func(t *rapid.T) {
		var vector []uintptr
		var want, got []uint64
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 40), 1, 8).Draw(t, "sizes") {
			vector = append(vector, uintptr(1000*(i+1)), uintptr(size))
			for at := range size {
				want = append(want, uint64(1000*(i+1)+at))
			}
		}
		rest := ownCall("writev", socket, pinned(t, vector), uint64(len(vector)/2)).remainder()
		got = slices.Clone(want[:rapid.IntRange(0, len(want)).Draw(t, "first")])
		for next, more := rest(uint64(len(got))); more; next, more = rest(uint64(len(got))) {
			for at := range rapid.Uint64Range(1, next.args[2]).Draw(t, "sent") {
				got = append(got, next.args[1]+at)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("sent %v, want %v", got, want)
		}
	})
}

func TestJudge(t *testing.T) {
	stream, packets, eager := socketPair(t, unix.SOCK_STREAM), socketPair(t, unix.SOCK_SEQPACKET), socketPair(t, unix.SOCK_STREAM|unix.SOCK_NONBLOCK)
	timed := socketPair(t, unix.SOCK_STREAM)
	if err := unix.SetsockoptTimeval(int(timed), unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 2}); err != nil {
		t.Fatal(err)
	}
	epoll, err := unix.EpollCreate1(0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(epoll) }()
	withControl := pinned(t, []uintptr{0, 0, uintptr(pinned(t, []uintptr{1000, 100})), 1, 2000, 64, 0})
	for _, tc := range []struct {
		name string
		call *call
		want Fragility
	}{
		{"a plain receive", ownCall("recvfrom", stream, 1000, 100), Fragility{}},
		{"a receive of all", ownCall("recvfrom", stream, 1000, 100, unix.MSG_WAITALL), Fragility{EndsEarly: true, Inexact: true}},
		{"the same of one packet", ownCall("recvfrom", packets, 1000, 100, unix.MSG_WAITALL), Fragility{}},
		{"the same with descriptors", ownCall("recvmsg", stream, withControl, unix.MSG_WAITALL), Fragility{Inexact: true}},
		{"a receive with a time-out", ownCall("read", timed, 1000, 100), Fragility{Fails: true, Limit: 2 * time.Second}},
		{"a send", ownCall("write", stream, 1000, 100), Fragility{EndsEarly: true}},
		{"a send that does not wait", ownCall("write", eager, 1000, 100), Fragility{}},
		{"epoll with a time-out", ownCall("epoll_pwait", uint64(epoll), 0, 1, 50), Fragility{Fails: true, Limit: 50 * time.Millisecond}},
		{"epoll that has been closed", ownCall("epoll_pwait", stream, 0, 1, 1<<32-1), Fragility{Fails: true, Inexact: true}},
		{"epoll without", ownCall("epoll_pwait", uint64(epoll), 0, 1, 1<<32-1), Fragility{Fails: true}},
	} {
		asleep := peek.Call{Number: tc.call.made.number, Args: tc.call.made.args, SP: ^addr.Runtime(0) >> (64 - 8*arch.Host().PtrSize())}
		if got := Judge(self, asleep); got != tc.want {
			t.Errorf("%s: %+v, want %+v", tc.name, got, tc.want)
		}
	}
}

// Every argument that can point to something points to the memory.
func FuzzArgumentsInMemory(f *testing.F) {
	f.Add([]byte("0123456789abcdef0123456789abcdef0123456789abcdef"), uint8(0), uint16(2))
	names := []string{"writev", "sendmsg", "recvmsg", "epoll_pwait2", "io_uring_enter", "rt_sigtimedwait"}
	f.Fuzz(func(t *testing.T, memory []byte, which uint8, count uint16) {
		memory = append(slices.Clone(memory), make([]byte, 32)...)
		at := pinned(t, memory)
		c := ownCall(names[int(which)%len(names)], 0, at, uint64(count), at, at)
		c.execPath(at)
		if limit, timed := c.limit(); timed && limit < 0 || len(c.pieces()) > 1024 {
			t.Errorf("a time-out of %v, and %d buffers", limit, len(c.pieces()))
		}
	})
}
