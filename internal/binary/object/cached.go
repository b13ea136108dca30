package object

import (
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/skink-profiler/skink/internal/base/cache"
)

// Less than this inflates in about the time that the cache takes to find and check it.
const (
	minCachedFile    = 16 << 20 // its compressed sections together, once inflated
	minCachedSection = 256 << 10
)

var sectionCache atomic.Pointer[cache.Cache]

// UseCache makes every file keep its large inflated sections in c, or none if c is nil, as it is at first.
func UseCache(c *cache.Cache) { sectionCache.Store(c) }

func (s *Section) cachedOrInflated() ([]byte, error) {
	c := sectionCache.Load()
	if c == nil || s.Size < minCachedSection || s.file.inflatedSize() < minCachedFile {
		data := s.newBuffer()
		return data, s.inflate(data, func(int) {})
	}
	key := s.cacheKey()
	if entry, ok := c.Open(key); ok {
		defer entry.Close()
		if info, err := entry.Stat(); err == nil && uint64(info.Size()) == s.Size {
			if data, unmap, err := mapFile(entry, int(s.Size)); err == nil {
				s.unmap = unmap
				return data, nil
			}
		}
	}
	return s.inflateAndStore(c, key)
}

// inflateAndStore has another core write the entry just behind the inflater, which never waits for it.
func (s *Section) inflateAndStore(c *cache.Cache, key string) ([]byte, error) {
	data, ready := s.newBuffer(), make(chan int, 1)
	defer close(ready)
	outcome := ErrShrunk // unless inflate returns
	if s.Size <= uint64(c.Quota()) {
		c.PutLater(key, func(w io.Writer) error {
			written := 0
			for n := range ready {
				if _, err := w.Write(data[written:n]); err != nil {
					return err
				}
				written = n
			}
			if outcome != nil {
				return outcome
			}
			_, err := w.Write(data[written:])
			return err
		})
	}
	outcome = s.inflate(data, func(n int) {
		select {
		case ready <- n:
		default:
		}
	})
	return data, outcome
}

func (f *File) inflatedSize() (size uint64) {
	for _, s := range f.Sections {
		if s.Compression != Uncompressed {
			size += s.Size
		}
	}
	return size
}

// cacheKey takes in the content, since tools such as dwz and debugedit change it and keep the build ID.
func (s *Section) cacheKey() string {
	var sum uint32
	consumed := s.evictor()
	for done := 0; done < len(s.stored); {
		part := s.stored[done:][:min(evictionStep, len(s.stored)-done)]
		sum, done = crc32.Update(sum, crc32.IEEETable, part), done+len(part)
		consumed(done)
	}
	return fmt.Sprintf("section %x %s %d %d %08x", s.file.format.buildID(), s.Name, s.Size, len(s.stored), sum)
}
