//go:build linux

package perfevent

import (
	"math/bits"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	chunkSize = 256 << 10
	// maxStackChunks bounds the backlog of samples: 256 MB, or a quarter of that in a 32-bit process.
	maxStackChunks = 256 << (bits.UintSize/16 - 2)
	// maxOtherChunks are set aside for the other records, which a flood of samples must not crowd out.
	maxOtherChunks = maxStackChunks / 4
	maxSpareChunks = 16
)

// chunkPool holds the memory of backlogs. That is outside Go's heap, where
// an allocation may have to wait for the collector, and garbage would linger.
type chunkPool struct {
	mu    sync.Mutex
	left  int // how many more may be handed out
	spare [][]byte
}

// get returns an empty chunk, or nil if there is no more.
func (p *chunkPool) get() (chunk []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch last := len(p.spare) - 1; {
	case p.left == 0:
		return nil
	case last >= 0:
		chunk, p.spare = p.spare[last], p.spare[:last]
	default:
		var err error
		if chunk, err = unix.Mmap(-1, 0, chunkSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
			return nil
		}
	}
	p.left--
	return chunk[:0]
}

func (p *chunkPool) put(chunk []byte) {
	p.mu.Lock()
	p.left++
	keep := len(p.spare) < maxSpareChunks
	if keep {
		p.spare = append(p.spare, chunk)
	}
	p.mu.Unlock()
	if !keep {
		_ = unix.Munmap(chunk[:chunkSize])
	}
}
