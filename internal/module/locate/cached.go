package locate

import (
	"io"
	"os"

	"github.com/skink-profiler/skink/internal/base/cache"
)

// cacheEntry is a downloaded file's place in skink's own cache. A miss holds only for the same servers.
type cacheEntry struct {
	cache        *cache.Cache
	key, missKey string
}

func (r request) inCache(c *cache.Cache, key string) cacheEntry {
	return cacheEntry{c, key, "miss " + r.addresses()}
}

func (e cacheEntry) get() (string, bool) { return e.cache.Get(e.key) }
func (e cacheEntry) scratch() string     { return "" }
func (e cacheEntry) missed() bool        { return e.cache.Missed(e.missKey, missLife) }
func (e cacheEntry) noteMiss()           { e.cache.NoteMiss(e.missKey) }

func (e cacheEntry) put(path string) (string, error) {
	kept, err := e.cache.Put(e.key, func(w io.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	})
	if err == nil {
		_ = os.Remove(path)
	}
	return kept, err
}
