//go:build linux

package tracer

import (
	"encoding/binary"
	"math"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/linux/procfs"
)

// remainder returns the call that goes on from where so much is done, or false if the original would have returned there.
type remainder func(done uint64) (invocation, bool)

// largestTransfer is MAX_RW_COUNT, with the smallest pages.
const largestTransfer = math.MaxInt32 &^ 0xfff

// remainder returns nil for a call that returns a part of its work only when it would without a signal too.
func (c *call) remainder() remainder {
	switch c.moves {
	case buffer, vector, message:
		if strings.HasSuffix(c.name, "v2") && c.args[5]&unix.RWF_NOWAIT != 0 {
			return nil
		}
		if c.timeout == sendOption {
			return c.restOfWrite()
		}
		return c.restOfRead()
	case messages:
		return c.restOfMessages()
	case entries:
		return c.advancing(2, 1, 1)
	case randomBytes:
		return c.advancing(1, 0, 1)
	case sentFile:
		if c.descriptor(0).kind() != pipeFile { // which takes only what it has room for
			return c.advancing(3, 0, 0)
		}
	case splicedPipe:
		if c.descriptor(2).kind() != pipeFile {
			c.args[5] |= unix.SPLICE_F_NONBLOCK // the original would not have waited for the pipe to fill again
			return c.advancing(4, 0, 0)
		}
	case copiedRange:
		return c.advancing(4, 0, 0)
	case aioEvents:
		const eventSize = 32
		rest := c.advancing(2, 3, eventSize)
		return func(done uint64) (invocation, bool) {
			next, _ := rest(done)
			next.args[1] -= done
			return next, done < c.args[1]
		}
	case ringEvents:
		// The result counts what was submitted, and hides how the wait for completions ended. One of a time-out ends
		// the wait for any number, so the rest waits only for the first.
		const getEvents = 1
		if submit, least := uint32(c.args[1]), uint32(c.args[2]); c.args[3]&getEvents != 0 && least > 0 {
			return func(done uint64) (invocation, bool) {
				next := c.made
				next.args[1], next.args[2] = 0, 1
				return next, done >= uint64(submit)
			}
		}
	}
	return nil
}

// advancing is for a call with a count in one argument, and, unless unit is 0, the address of the items in another.
func (c *call) advancing(count, address int, unit uint64) remainder {
	return func(done uint64) (invocation, bool) {
		next := invocation{numberOf(c.arch, c.name), c.args}
		all := min(c.args[count], largestTransfer)
		next.args[count] = all - done
		next.args[address] += done * unit
		return next, done < all
	}
}

// A struct mmsghdr is a struct msghdr, and then the count of its bytes that were moved.
const wordsEach, wordOfCount = 8, 7

func (c *call) restOfMessages() remainder {
	socket := c.descriptor(0)
	if c.messageFlags()&(unix.MSG_DONTWAIT|unix.MSG_WAITFORONE) != 0 || !socket.blocks() {
		return nil
	}
	rest, fieldSize := c.advancing(2, 1, uint64(wordsEach*c.arch.PtrSize())), c.arch.PtrSize()
	if c.beyondRepair = socket.isStream(); c.beyondRepair { // a message that is half done counts as one
		if c.timeout == receiveOption {
			return nil
		}
		return c.finishingLastMessage(rest)
	}
	if c.name == "recvmmsg_time64" {
		fieldSize = 8
	}
	return func(done uint64) (invocation, bool) {
		next, more := rest(done)
		if c.timeout == receiveOption && c.args[4] != 0 { // the kernel has written back what is left of this time-out
			left, _ := c.readTimespec(c.args[4], fieldSize)
			more = more && left > 0
		}
		return next, more
	}
}

// finishingLastMessage sends what is left of the last message that was begun, before the others.
func (c *call) finishingLastMessage(others remainder) remainder {
	word := uint64(c.arch.PtrSize())
	return func(done uint64) (invocation, bool) {
		last := *c
		last.name, last.moves, last.args[1] = "sendmsg", message, c.args[1]+(done-1)*wordsEach*word
		count, rest := last.args[1]+wordOfCount*word, last.restOfWrite()
		if c.tally = 0; rest == nil {
			return invocation{}, false
		}
		if next, more := rest(uint64(c.memory(count, 4).U32())); more {
			c.tally = count
			return next, true
		}
		return others(done)
	}
}

// addToTally does what the kernel would have done at the end of the message.
func (c *call) addToTally(sent uint32) {
	sum := binary.NativeEndian.AppendUint32(nil, c.memory(c.tally, 4).U32()+sent)
	_, _ = unix.PtracePokeData(c.TID, uintptr(c.tally), sum) // the kernel has just written there
}

func (c *call) restOfWrite() remainder {
	const atomicWrite = 4096 // PIPE_BUF
	out, flags := c.descriptor(0), c.messageFlags()
	switch kind := out.kind(); {
	case kind == socketFile && flags&unix.MSG_DONTWAIT == 0 && out.blocks() && !out.hasFailed():
		// The original raises SIGPIPE only if it has sent nothing.
		if rest := c.piecewise("sendto", flags&^(unix.MSG_FASTOPEN|unix.MSG_ZEROCOPY)|unix.MSG_NOSIGNAL, largestTransfer); rest != nil {
			return rest
		}
	case kind == pipeFile && (c.moves != buffer || c.args[2] > atomicWrite) && out.blocks():
	case kind == endlessDevice, kind == otherDevice && out.isTerminal():
	default:
		return nil
	}
	return c.piecewise("write", 0, largestTransfer)
}

func (c *call) restOfRead() remainder {
	in, flags := c.descriptor(0), c.messageFlags()
	switch in.kind() {
	case endlessDevice:
		return c.piecewise("read", 0, largestTransfer)
	case otherDevice:
		if in.isTerminal() {
			return c.piecewise("read", 0, in.leastRead())
		}
	case socketFile:
		least := uint64(largestTransfer)
		if flags&unix.MSG_WAITALL == 0 {
			least = uint64(in.option(unix.SO_RCVLOWAT))
		}
		if least > 1 && flags&(unix.MSG_DONTWAIT|unix.MSG_PEEK) == 0 && in.blocks() && in.isStream() && !in.hasFailed() {
			return c.piecewise("recvfrom", flags, least)
		}
	}
	return nil
}

// piece is an iovec.
type piece struct{ address, size uint64 }

// piecewise goes on with a plain call for each buffer, until enough is done. The call's
// own form would need a changed list of buffers, and the program's own data is never written.
func (c *call) piecewise(plain string, flags, enough uint64) remainder {
	next := invocation{numberOf(c.arch, plain), [6]uint64{0: c.args[0], 3: flags}}
	switch {
	case c.name == plain || !isSandboxed(c.TID):
	case c.moves == buffer && c.flags != 0:
		next.number = numberOf(c.arch, c.name)
	default: // its filter might punish a call that the program does not make itself
		c.beyondRepair = true
		return nil
	}
	pieces := c.pieces()
	return func(done uint64) (invocation, bool) {
		skip := done
		for _, p := range pieces {
			if skip < p.size {
				// Asking for no more than enough keeps the call from waiting for its least amount all over again.
				next.args[1], next.args[2] = p.address+skip, min(p.size-skip, enough-done)
				return next, done < enough && next.number != absent
			}
			skip -= p.size
		}
		return next, false
	}
}

func (c *call) pieces() []piece {
	const mostPieces = 1024 // UIO_MAXIOV
	word := c.arch.PtrSize()
	list, count := c.args[1], c.args[2]
	switch c.moves {
	case buffer:
		return []piece{{list, count}}
	case message:
		header := c.memory(list+uint64(2*word), 3*word) // after the address and its length
		list, count = c.word(header), c.word(header)
		if control := c.word(header); control != 0 && c.timeout == receiveOption {
			c.beyondRepair = true // a plain call would drop the descriptors that come with the rest
			return nil
		}
	}
	return c.parsePieces(c.memory(list, int(min(count, mostPieces))*2*word))
}

func (c *call) parsePieces(list *cursor.Cursor) (pieces []piece) {
	for {
		p := piece{c.word(list), c.word(list)}
		if list.Err() != nil {
			return pieces
		}
		pieces = append(pieces, p)
	}
}

func seccompFilters(tid int) uint64 {
	status := procfs.ReadStatus(tid)
	return status.Number("Seccomp", 10) + status.Number("Seccomp_filters", 10)
}

var ownFilters = sync.OnceValue(func() uint64 { return seccompFilters(os.Getpid()) })

// isSandboxed reports whether a thread has a seccomp filter beyond those of the container that skink runs in.
func isSandboxed(tid int) bool { return seccompFilters(tid) > ownFilters() }
