package cache

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// blockSize is what one CRC covers, so that all cores can check a large entry.
const blockSize = 8 << 20

type checksum struct {
	blocks []uint32
	size   int64
}

func (s *checksum) add(p []byte) {
	for len(p) > 0 {
		if s.size%blockSize == 0 {
			s.blocks = append(s.blocks, 0)
		}
		n, last := min(len(p), int(blockSize-s.size%blockSize)), &s.blocks[len(s.blocks)-1]
		*last, s.size, p = crc32.Update(*last, crc32.IEEETable, p[:n]), s.size+int64(n), p[n:]
	}
}

// seal takes in the key too, so that one entry cannot pass for another.
func (s *checksum) seal(key string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %x", key, s.size, s.blocks))
	return fmt.Sprintf("%x\n", sum[:16])
}

func checksumOf(file *os.File) (*checksum, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	s := &checksum{make([]uint32, (info.Size()+blockSize-1)/blockSize), info.Size()}
	var readers errgroup.Group
	workers := min(runtime.GOMAXPROCS(0), len(s.blocks))
	for first := range workers {
		readers.Go(func() error {
			buffer := make([]byte, min(s.size, 128<<10)) // stays in the processor's cache
			for i := first; i < len(s.blocks); i += workers {
				crc := crc32.NewIEEE()
				if _, err := io.CopyBuffer(crc, io.NewSectionReader(file, int64(i)*blockSize, blockSize), buffer); err != nil {
					return err
				}
				s.blocks[i] = crc.Sum32()
			}
			return nil
		})
	}
	return s, readers.Wait()
}
