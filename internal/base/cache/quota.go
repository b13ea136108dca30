package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultQuota = 4 << 30
	// maxItems bounds what a listing costs, since every Put makes one.
	maxItems = 10_000
	// A temporary file that has not grown for this long was left by a process that died.
	abandonedAfter = time.Hour
	forgottenAfter = 7 * 24 * time.Hour
)

// parseQuota reads a size such as 500M or 2.5 GiB.
func parseQuota(setting string) (int64, error) {
	text := strings.ToLower(strings.TrimSpace(setting))
	switch text {
	case "":
		return defaultQuota, nil
	case "off":
		return 0, nil
	}
	text = strings.TrimSuffix(strings.TrimSuffix(text, "ib"), "b")
	shift := 0
	for i, unit := range []string{"k", "m", "g", "t"} {
		if number, ok := strings.CutSuffix(text, unit); ok {
			text, shift = number, 10*(i+1)
			break
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if n = math.Ldexp(n, shift); err == nil && n >= 0 && n < 1<<62 {
		return int64(n), nil
	}
	return 0, fmt.Errorf("SKINK_CACHE_SIZE is %q, which is no size, so the cache is off; write one such as 500M or 10G", setting)
}

// item is the files of one key, or one temporary file.
type item struct {
	name                    string
	files                   []string
	size                    int64
	used                    time.Time
	sealed, miss, temporary bool
}

// list returns the items, the longest unused first. It passes over files that the cache did not name.
func (c *Cache) list() ([]*item, error) {
	if err := c.check(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(c.dir)
	items := map[string]*item{}
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name(), ".")
		info, err := file.Info()
		if err != nil || len(name) != nameLength || strings.Trim(name, "0123456789abcdef") != "" {
			continue
		}
		suffix := filepath.Ext(file.Name())
		if suffix == tempSuffix {
			name = file.Name()
		}
		it := cmp.Or(items[name], &item{name: name, temporary: suffix == tempSuffix})
		items[name], it.files, it.size = it, append(it.files, file.Name()), it.size+info.Size()
		it.sealed, it.miss = it.sealed || suffix == sealSuffix, it.miss || suffix == missSuffix
		if info.ModTime().After(it.used) {
			it.used = info.ModTime()
		}
	}
	return slices.SortedFunc(maps.Values(items), func(a, b *item) int { return a.used.Compare(b.used) }), err
}

func (c *Cache) drop(it *item) (failure error) {
	for _, name := range it.files {
		if err := os.Remove(filepath.Join(c.dir, name)); !errors.Is(err, fs.ErrNotExist) {
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

// trim evicts the longest unused items until the rest fit, but never the one named keep.
func (c *Cache) trim(keep string) {
	items, _ := c.list() // what could be listed is enough
	size, count := usageOf(items).Bytes, len(items)
	for _, it := range items {
		age := time.Since(it.used)
		evict := size > c.quota || count > maxItems || !it.sealed && age > forgottenAfter
		if it.temporary {
			evict = age > abandonedAfter
		}
		if evict && it.name != keep && c.drop(it) == nil {
			size, count = size-it.size, count-1
		}
	}
}

// Usage is what a cache holds.
type Usage struct {
	Entries, Misses int
	Bytes           int64
}

func usageOf(items []*item) (u Usage) {
	for _, it := range items {
		u.Bytes += it.size
		if it.sealed {
			u.Entries++
		}
		if it.miss {
			u.Misses++
		}
	}
	return u
}

// Usage counts what the cache holds.
func (c *Cache) Usage() (Usage, error) {
	items, err := c.list()
	return usageOf(items), err
}

// Clear removes everything, and returns what that was. Processes that have an entry open keep it.
func (c *Cache) Clear() (Usage, error) {
	items, err := c.list()
	for _, it := range items {
		err = cmp.Or(err, c.drop(it))
	}
	return usageOf(items), err
}
