//go:build linux

package ptrace

import (
	"bytes"
	"errors"
	"hash/maphash"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

// code is what the handler has been told of a process's executable memory.
// Nothing announces a change, so each walk asks for a cheap signature first.
type code struct {
	file      procfs.File // its maps
	noQuery   bool        // the kernel is older than 6.11
	signature uint64
	announced map[procfs.Mapping]int64 // with the version of each file
	checkedAt time.Duration
	calmFrom  time.Duration
	shrankAt  time.Duration // when some was last found to have gone

	starts             []uint64 // of the mappings, as of the last scan
	scanCost, nextScan time.Duration
}

// inFlux reports whether the code has changed lately, and so is better checked before a thread is resumed.
func (c *code) inFlux(now time.Duration) bool {
	return c.announced == nil || now < c.calmFrom
}

// refreshCode announces new mappings.
func (s *Sampler) refreshCode(t *thread, now time.Duration) {
	c := &t.process.code
	checkedAt := event.Now()
	signature, ok := s.signature(t)
	if rewritten := c.forgetRewritten(); c.announced != nil && (!ok || signature == c.signature && !rewritten) {
		if ok {
			c.checkedAt = checkedAt
		}
		return
	}
	mappings, _ := procfs.Maps(t.TID)
	if len(mappings) == 0 {
		return // it is exiting
	}
	current, kept := map[procfs.Mapping]int64{}, 0
	for _, m := range mappings {
		if !m.Executable {
			continue
		}
		key := m
		key.Path = strings.TrimSuffix(m.Path, " (deleted)")
		if version, known := c.announced[key]; known && version != outdated {
			current[key] = version
			kept++
			continue
		}
		current[key] = versionOf(m)
		s.handler.Map(event.MapOf(m, now, t.Task))
	}
	// Only code that goes can spoil a copy. Code that comes is a sign of a young process, which may soon be gone.
	const afterUnmapping, afterMapping = 200 * time.Millisecond, 10 * time.Millisecond
	if kept < len(c.announced) {
		c.calmFrom, c.shrankAt = now+afterUnmapping, event.Now()
	} else if kept < len(current) {
		c.calmFrom = max(c.calmFrom, now+afterMapping)
	}
	c.signature, c.announced, c.checkedAt = signature, current, checkedAt
	// The mappings may have changed before they were read, and may change back.
	if after, _ := s.signature(t); after != signature {
		c.signature = 0
	}
}

// Versions of a mapped file, besides the times at which it was written.
const unwatched, outdated = 0, -1

// versionOf tells apart the builds of a library that is written over and loaded
// again, whose mappings look the same. The system's own are replaced by renaming.
func versionOf(m procfs.Mapping) int64 {
	var stat unix.Stat_t
	if m.Inode == 0 || strings.HasPrefix(m.Path, "/usr/") || strings.HasPrefix(m.Path, "/lib") ||
		unix.Stat(m.Path, &stat) != nil || stat.Ino != m.Inode {
		return unwatched
	}
	return stat.Mtim.Nano()
}

func (c *code) forgetRewritten() (found bool) {
	for m, was := range c.announced {
		if was == unwatched {
			continue
		}
		if is := versionOf(m); is != was && is != unwatched {
			c.announced[m], found = outdated, true
		}
	}
	return found
}

var signatureSeed = maphash.MakeSeed()

// signature returns a number that changes whenever the process may be running other code.
func (s *Sampler) signature(t *thread) (uint64, bool) {
	if c := &t.process.code; !c.noQuery {
		if c.file.Open(t.TID, "maps") != nil {
			return 0, false
		}
		signature, err := c.query(s.room[:], len(s.unmet) > 0)
		if err == nil {
			c.file.Release()
			return signature, true
		}
		c.file.Close() // the thread through which it was opened may have ended
		c.noQuery = !errors.Is(err, unix.ESRCH)
	}
	return s.faultSignature(t)
}

// faultSignature rests on the fact that newly mapped code cannot run without a page fault.
func (s *Sampler) faultSignature(t *thread) (uint64, bool) {
	var file procfs.File
	defer file.Close()
	text, err := file.Read(t.PID, "stat", &s.room)
	const minorFaults, majorFaults = 7, 9 // counted from the field after the name
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if err != nil || len(fields) <= majorFaults {
		return 0, false
	}
	return maphash.Bytes(signatureSeed, bytes.Join(fields[minorFaults:majorFaults+1], []byte{' '})), true
}

// mapQuery is struct procmap_query.
type mapQuery struct {
	size, flags, address                     uint64
	start, end, permissions, _, offset, node uint64
	major, minor, nameSize, _                uint32
	name, _                                  uint64
}

// query hashes the executable mappings, without the kernel's having to format all the others.
// It still steps over each thread's stack. Where that is slow, it mostly asks for the mappings
// that it knows: overlooking a new one for a moment can cut a stack short, but cannot falsify it.
func (c *code) query(name []byte, hurried bool) (uint64, error) {
	const (
		procmapQuery     = 0xc0686611 // _IOWR('f', 17, struct procmap_query)
		executable, next = 0x04, 0x10
		slow, scanShare  = 100 * time.Microsecond, 20
	)
	var hash maphash.Hash
	hash.SetSeed(signatureSeed)
	ask := func(flags, address uint64) (mapQuery, unix.Errno) {
		q := mapQuery{flags: flags, address: address, nameSize: uint32(len(name))}
		q.size, q.name = uint64(unsafe.Sizeof(q)), uint64(uintptr(unsafe.Pointer(&name[0]))) // name is on the heap, which does not move
		_, _, errno := unix.RawSyscall(unix.SYS_IOCTL, uintptr(c.file), procmapQuery, uintptr(unsafe.Pointer(&q)))
		if errno == 0 {
			maphash.WriteComparable(&hash, [...]uint64{q.start, q.end, q.offset, q.node, uint64(q.major), uint64(q.minor)})
			_, _ = hash.Write(name[:q.nameSize]) // a deleted file's inode is soon used again
		}
		return q, errno
	}
	start := event.Now()
	if (start < c.nextScan || hurried && start < c.nextScan+maxSweepPeriod) && !c.inFlux(start) {
		for _, address := range c.starts {
			_, _ = ask(executable, address) // one that has gone changes the hash
		}
		if hash.Sum64() == c.signature {
			return c.signature, nil
		}
		hash.Reset()
	}
	c.starts = c.starts[:0]
	q, errno := ask(executable|next, 0)
	for ; errno == 0; q, errno = ask(executable|next, q.end) {
		c.starts = append(c.starts, q.start)
	}
	if errno != unix.ENOENT {
		return 0, errno
	}
	cost := event.Now() - start
	if least := min(cost, c.scanCost); least > slow { // one alone may have been preempted
		c.nextScan = start + scanShare*least
	}
	c.scanCost = cost
	return hash.Sum64(), nil
}
