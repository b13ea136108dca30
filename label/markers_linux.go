//go:build amd64 || arm64 || arm || 386

package label

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/source/markers/wire"
)

const (
	ringWords      = 1 << 20
	ringBytes      = wire.HeaderBytes + 4*ringWords
	unclaimedWords = 4096 // the limit until there is a recorder
	maxAncestors   = 64
)

var (
	// gate points to the ring's On. Until the first marker it points to a 1, so that the cheap path needs no other test.
	// It is no atomic.Pointer, which would make the callers of on too large to inline.
	gate = unsafe.Pointer(new(uint32(1)))

	header *wire.Header
	words  *[ringWords]uint32 // nil if the ring could not be made
	once   sync.Once
)

func on() bool { return atomic.LoadUint32((*uint32)(atomic.LoadPointer(&gate))) != 0 }

// nanotime is CLOCK_MONOTONIC, whose origin package time hides.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

// write returns the record's stamp, or 0 if it was not written.
func write(kind wire.Kind, value uint64, category, name, text string) uint32 {
	if once.Do(open); words == nil {
		return 0
	}
	name, category, text = cut(name, wire.MaxName), cut(category, wire.MaxName), cut(text, wire.MaxText)
	length := uint32(wire.FixedWords+(len(name)+3)/4+(len(category)+3)/4+(len(text)+3)/4+1) &^ 1
	now := nanotime()
	start, ok := reserve(kind, length, uint32(now/1e9))
	if !ok {
		return 0
	}
	p := pen{start + wire.WordKind, start}.put(uint32(kind) | length<<16).put(threadID()).
		put(uint32(now)).put(uint32(now >> 32)).put(uint32(value)).put(uint32(value >> 32)).
		put(uint32(len(name) | len(category)<<8 | len(text)<<16)).
		text(name).text(category).text(text)
	if p.at%2 != 0 {
		p = p.put(0)
	}
	words[(start+wire.WordSum)%ringWords] = p.sum
	atomic.StoreUint32(&words[start%ringWords], ^start)
	return ^start
}

func reserve(kind wire.Kind, length, second uint32) (start uint32, ok bool) {
	h := header
	lease, extra := h.Lease.Load(), uint32(0)
	if lease != 0 && second >= lease { // the recorder is gone
		h.On.Store(0)
	}
	if kind >= wire.End {
		extra = wire.Reserve(ringWords)
	}
	for {
		start = h.Head.Load()
		if int32(h.Limit.Load()+extra-start-length) < 0 {
			if lease == 0 { // none has come
				h.On.Store(0)
			}
			h.Dropped.Add(1)
			return 0, false
		}
		if h.Head.CompareAndSwap(start, start+length) {
			return start, true
		}
	}
}

type pen struct{ at, sum uint32 }

func (p pen) put(word uint32) pen {
	words[p.at%ringWords] = word
	return pen{p.at + 1, wire.Sum(p.sum, word)}
}

func (p pen) text(s string) pen {
	for ; len(s) >= 4; s = s[4:] {
		p = p.put(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
	}
	if s == "" {
		return p
	}
	var word uint32
	for i := range len(s) {
		word |= uint32(s[i]) << (8 * i)
	}
	return p.put(word)
}

// cut keeps at most limit bytes, and no part of a character.
func cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	size := limit
	for size > limit-(utf8.UTFMax-1) && !utf8.RuneStart(s[size]) {
		size--
	}
	return s[:size]
}

// open makes the ring, whose file stays open for a recorder to find.
func open() {
	fd, memory, err := mapRing()
	if err != nil {
		atomic.StorePointer(&gate, unsafe.Pointer(new(uint32)))
		return
	}
	h, all := wire.View(memory)
	h.Magic, h.Version, h.Words, h.PID = wire.Magic, wire.Version, ringWords, uint32(os.Getpid())
	h.Limit.Store(unclaimedWords)
	h.On.Store(1)
	if recorder := findRecorder(); recorder >= 0 {
		h.Lease.Store(uint32(nanotime()/1e9) + wire.LeaseSeconds)
		h.Limit.Store(ringWords - wire.Reserve(ringWords))
		_ = unix.Sendmsg(recorder, []byte{0}, unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL)
		_ = unix.Close(recorder)
	}
	findThreadID()
	header, words = h, (*[ringWords]uint32)(all)
	atomic.StorePointer(&gate, unsafe.Pointer(&h.On))
}

func mapRing() (fd int, memory []byte, err error) {
	if fd, err = unix.MemfdCreate(wire.FileName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING); err != nil {
		return 0, nil, err
	}
	if err = unix.Ftruncate(fd, ringBytes); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SEAL|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	}
	if err == nil {
		memory, err = unix.Mmap(fd, 0, ringBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		_ = unix.Close(fd)
		return 0, nil, err
	}
	_ = unix.Madvise(memory, unix.MADV_DONTDUMP)
	return fd, memory, nil
}

// findRecorder tries this process, each of its ancestors, and at last 0, which stands for the whole system.
func findRecorder() int {
	for id, depth := "self", 0; id != "0" && depth < maxAncestors; depth++ {
		stat, _ := os.ReadFile("/proc/" + id + "/stat") // "PID (NAME) S PARENT ..."
		own, rest, _ := strings.Cut(string(stat), " ")
		fields := strings.Fields(rest[strings.LastIndexByte(rest, ')')+1:])
		pid, err := strconv.Atoi(own)
		if err != nil || len(fields) < 2 {
			break
		}
		if fd := dial(pid); fd >= 0 {
			return fd
		}
		id = fields[1]
	}
	return dial(0)
}

// dial returns a socket to the recorder of a process, if that runs as this user or as root, or else -1.
func dial(pid int) int {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	if unix.Connect(fd, &unix.SockaddrUnix{Name: wire.Socket(pid)}) == nil {
		if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid()) {
			return fd
		}
	}
	_ = unix.Close(fd)
	return -1
}
