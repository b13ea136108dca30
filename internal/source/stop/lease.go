//go:build linux

package stop

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/source/event"
)

// leases is a page that skink shares with the helper. While a thread is held for skink, the lease's
// number stands in its slot. The side that clears it first decides whether skink was done in time.
type leases struct{ slots *[1024]atomic.Uint32 }

func mapLeases(fd int) (leases, error) {
	page, err := unix.Mmap(fd, 0, int(unsafe.Sizeof(*leases{}.slots)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return leases{}, err
	}
	return leases{(*[1024]atomic.Uint32)(unsafe.Pointer(&page[0]))}, nil
}

func (l leases) unmap() {
	_ = unix.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(l.slots)), unsafe.Sizeof(*l.slots)))
}

func (l leases) slot(lease uint32) *atomic.Uint32 { return &l.slots[lease%uint32(len(l.slots))] }

func (l leases) grant(lease uint32)      { l.slot(lease).Store(lease) }
func (l leases) holds(lease uint32) bool { return l.slot(lease).Load() == lease }
func (l leases) end(lease uint32) bool   { return l.slot(lease).CompareAndSwap(lease, 0) }

const futexWait, futexWake = 0, 1

// release reports whether the thread was still held.
func (l leases) release(lease uint32) bool {
	held := l.end(lease)
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(l.slot(lease))), futexWake, 1, 0, 0, 0)
	return held
}

// await returns at the release or at a deadline, and reports whether it was the release.
func (l leases) await(lease uint32, deadline time.Duration) bool {
	for now := event.Now(); l.holds(lease) && now < deadline; now = event.Now() {
		timeout := unix.NsecToTimespec(int64(deadline - now))
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(l.slot(lease))), futexWait, uintptr(lease), uintptr(unsafe.Pointer(&timeout)), 0, 0)
	}
	return !l.end(lease)
}
