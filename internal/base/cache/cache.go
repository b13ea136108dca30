// Package cache keeps files that are slow to make or to fetch, in a folder that is private to the user.
//
// No answer may depend on it. Every entry is checked against its checksum when it is read, so there
// are no locks and no syncs: what a crash or a race leaves behind is a miss. A Cache is safe for
// concurrent use, and a nil one holds nothing.
package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// ErrUnavailable reports that nothing can be stored. Put returns it without having called its writer.
var ErrUnavailable = errors.New("the cache is unavailable")

// Cache is a folder of entries.
type Cache struct {
	dir   string // holds only the cache's own files
	quota int64

	background sync.WaitGroup
	unfinished sync.Map // the temporary files that are being written
}

// New returns the cache in a folder, which it makes when it first stores something.
func New(folder string, quota int64) *Cache {
	return &Cache{dir: filepath.Join(folder, "entries"), quota: quota}
}

// Default returns the user's cache, or nil if there is none.
var Default = sync.OnceValue(func() *Cache {
	c, _ := FromEnvironment() // the cache command reports it
	return c
})

// FromEnvironment returns the cache that SKINK_CACHE_DIR and SKINK_CACHE_SIZE describe, or nil if it is switched off.
func FromEnvironment() (*Cache, error) {
	quota, err := parseQuota(os.Getenv("SKINK_CACHE_SIZE"))
	folder := os.Getenv("SKINK_CACHE_DIR")
	if err != nil || quota == 0 || strings.EqualFold(strings.TrimSpace(folder), "off") {
		return nil, err
	}
	if folder == "" {
		if folder, err = os.UserCacheDir(); err != nil {
			return nil, fmt.Errorf("there is no cache folder (%w); set SKINK_CACHE_DIR", err)
		}
		folder = filepath.Join(folder, "skink")
	}
	if folder, err = filepath.Abs(folder); err != nil {
		return nil, err
	}
	return New(folder, quota), nil
}

// Folder returns the folder that was given to New.
func (c *Cache) Folder() string { return filepath.Dir(c.dir) }

// Quota returns the most bytes that the cache keeps.
func (c *Cache) Quota() int64 { return c.quota }

// path hashes the key, so that any text will do for one.
func (c *Cache) path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(c.dir, hex.EncodeToString(sum[:nameLength/2]))
}

// check returns why the folder's content cannot be trusted, or nil.
func (c *Cache) check() error {
	if c == nil {
		return errors.New("it is switched off")
	}
	info, err := os.Lstat(c.dir)
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", c.dir)
	case !isPrivate(info):
		return fmt.Errorf("%s is not private to this user", c.dir)
	}
	return nil
}

// prepare makes the folder if it is missing.
func (c *Cache) prepare() error {
	if err := c.check(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Under sudo, HOME may still be the user's, who could not use a folder that root has made.
	for dir := c.Folder(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil {
			if isAnotherUsers(info) {
				return fmt.Errorf("%s belongs to another user", dir)
			}
			break
		}
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	return c.check()
}
