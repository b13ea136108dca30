//go:build linux

package perfevent

import (
	"errors"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
)

// ring is a buffer that the kernel fills on one CPU.
type ring struct {
	fd      int
	cpu     int
	kind    *ringKind
	mapping []byte
	control *unix.PerfEventMmapPage
	data    []byte

	head, tail uint64
	released   uint64 // the tail as the kernel knows it
	// The ring was last found full when its head was at gap. Records may be missing from there until gapUntil.
	gap      uint64
	gapUntil time.Duration
	gapIsNew bool
	joined   []byte // holds a record that wraps around the end

	// The record at the tail, once peek has found it.
	record perfrecord.Record
	task   event.Task
	time   time.Duration
}

// openRing maps a ring that belongs to an idle event of skink's own. The events
// that fill it can then come and go without the ring ever hanging up.
func openRing(kind *ringKind, cpu int) (*ring, error) {
	attr := baseAttr(unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= unix.PerfBitDisabled | unix.PerfBitWatermark
	attr.Wakeup = [...]uint32{halfFull: uint32(kind.size / 2), everyRecord: 1, never: uint32(kind.size)}[kind.wakeAt]
	fd, err := unix.PerfEventOpen(&attr, os.Getpid(), cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, explainOpen(err)
	}
	page := os.Getpagesize()
	mapping, err := unix.Mmap(fd, 0, page+kind.size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(fd)
		return nil, errors.Join(errNoRoom, err)
	}
	return &ring{
		fd: fd, cpu: cpu, kind: kind, mapping: mapping,
		control: (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapping[0])),
		data:    mapping[page:],
	}, nil
}

func (r *ring) close() {
	_ = unix.Munmap(r.mapping)
	_ = unix.Close(r.fd)
}

// refresh learns how far the kernel has written.
func (r *ring) refresh() { r.head = r.watchHead() }

// watchHead returns the kernel's head, and notes if the next record may not fit.
func (r *ring) watchHead() uint64 {
	const beyondStack = 2 << 10 // registers and the kernel's frames
	head := atomic.LoadUint64(&r.control.Data_head)
	if head-r.released+uint64(r.kind.stackCopy+beyondStack) > uint64(len(r.data)) {
		if r.gap <= r.tail { // otherwise an earlier gap is still ahead, and now reaches further
			r.gap = head
		}
		r.gapUntil, r.gapIsNew = event.Now(), true
	}
	return head
}

// beforeGap reports whether the record that peek found is the last before a gap.
func (r *ring) beforeGap() bool { return r.tail+uint64(len(r.record)) == r.gap }

func (r *ring) hasNews() bool { return atomic.LoadUint64(&r.control.Data_head) != r.tail }

// peek finds the next record, or reports false if there is none.
func (r *ring) peek() bool {
	if r.tail >= r.head {
		return false
	}
	// Records are multiples of 8 bytes long, so a header never wraps.
	rest := r.data[r.tail&uint64(len(r.data)-1):]
	switch size := perfrecord.Record(rest).Size(); {
	case size < perfrecord.HeaderSize:
		r.tail = r.head
		return false
	case size <= len(rest):
		r.record = rest[:size]
	default:
		r.joined = append(append(r.joined[:0], rest...), r.data[:size-len(rest)]...)
		r.record = r.joined
	}
	r.task, r.time = r.kind.layout.Origin(r.record)
	return true
}

// pop moves past the record that peek found. Small records are released in
// batches, since each release takes a cache line from the CPU that writes.
func (r *ring) pop() {
	const batch = 4 << 10
	if r.tail += uint64(len(r.record)); r.tail-r.released >= batch {
		r.release()
	}
}

// release gives the room of the records that were read back to the kernel.
func (r *ring) release() {
	if r.released != r.tail {
		r.watchHead()
		r.released = r.tail
		atomic.StoreUint64(&r.control.Data_tail, r.tail)
	}
}
