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
	joined     []byte // holds a record that wraps around the end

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
func (r *ring) refresh() { r.head = atomic.LoadUint64(&r.control.Data_head) }

// peek finds the next record, or reports false if there is none.
func (r *ring) peek() bool {
	if r.tail >= r.head {
		return false
	}
	// Records are multiples of 8 bytes long, so a header never wraps.
	rest := r.data[r.tail&uint64(len(r.data)-1):]
	switch size := perfrecord.Record(rest).Size(); {
	case size < perfrecord.HeaderSize:
		r.release(r.head)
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

// pop gives the room of the record that peek found back to the kernel.
func (r *ring) pop() { r.release(r.tail + uint64(len(r.record))) }

func (r *ring) release(tail uint64) {
	r.tail = tail
	atomic.StoreUint64(&r.control.Data_tail, tail)
}
