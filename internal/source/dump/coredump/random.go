package coredump

import (
	"bytes"
	"debug/elf"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// isRandomised reports whether another run would have had other addresses. Linux puts the program's
// name at the top of the stack, and moves that down at random from a round address, STACK_TOP.
func (c *Core) isRandomised() bool {
	stack, known := c.segmentAt(c.aux[atExecName])
	round := uint64(1) << 36
	if c.word == 4 {
		round = 1 << 24
	}
	// x86-64 keeps a page free below it, and a 64-bit kernel two pages or 64 KiB for a 32-bit program.
	return known && !slices.Contains([]uint64{0, pageSize, 2 * pageSize, 64 << 10}, -stack.end()%round)
}

// holds reports whether text is anywhere in the memory that the process could write.
func (c *Core) holds(text []byte) bool {
	const chunk = 1 << 20
	buf := make([]byte, chunk+len(text))
	left := c.size // segments of a corrupt core may overlap
	for _, s := range c.segments {
		for at := uint64(0); s.flags&elf.PF_W != 0 && at < s.fileSize && left > 0; at += chunk {
			n := c.read(addr.Runtime(s.addr+at), buf[:min(uint64(len(buf)), s.fileSize-at)])
			if bytes.Contains(buf[:n], text) {
				return true
			}
			if left -= min(left, uint64(min(n, chunk))); n == 0 {
				break
			}
		}
	}
	return false
}
