package symbolapi

import (
	"container/list"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/locate"
)

const (
	maxOpenModules = 256
	maxOpenBytes   = min(2<<30, math.MaxInt/4)
	maxMisses      = 4096
	maxLoads       = 16
	// missMemory is how long it takes for symbols that have turned up to be noticed.
	missMemory = 10 * time.Second
)

var errChanged = errors.New("its file changed while it was being read; try again")

// cache keeps the modules that were used last. One that is dropped stays open until its last user is done.
type cache struct {
	open  func(locate.Build) (*module.Module, error)
	now   func() time.Time
	loads chan struct{} // holds a token for each load that is running

	mu      sync.Mutex
	entries map[moduleKey]*entry
	// Misses have their own shelf, so that requests for nothing cannot push modules out.
	found, missed shelf
	closed        bool
}

// shelf holds loaded entries, the one that was used last at the front.
type shelf struct {
	list.List
	bytes, maxBytes int64
	maxLength       int
}

type entry struct {
	key   moduleKey
	ready chan struct{} // closed once loaded is set
	loaded

	users int // its load counts as one
	shelf *shelf
	place *list.Element
}

func newCache(open func(locate.Build) (*module.Module, error)) *cache {
	return &cache{
		open: open, now: time.Now, loads: make(chan struct{}, maxLoads), entries: map[moduleKey]*entry{},
		found:  shelf{maxLength: maxOpenModules, maxBytes: maxOpenBytes},
		missed: shelf{maxLength: maxMisses},
	}
}

// use runs read on a module, and runs it again on a fresh one if the module's files changed meanwhile.
func (c *cache) use(ctx context.Context, key moduleKey, read func(*module.Module) error) error {
	key, err := key.checked()
	if err != nil {
		return err
	}
	for range 2 {
		if err = c.try(ctx, key, read); !errors.Is(err, errChanged) {
			break
		}
	}
	return err
}

func (c *cache) try(ctx context.Context, key moduleKey, read func(*module.Module) error) error {
	e, err := c.acquire(ctx, key)
	if err != nil {
		return err
	}
	defer c.release(e)
	select {
	case <-e.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if e.err != nil {
		return e.err
	}
	if !e.changed() {
		if err = object.Safely(func() error { return read(e.module) }); !e.changed() {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(e)
	return errChanged
}

// acquire returns a module's entry, which may still be loading.
func (c *cache) acquire(ctx context.Context, key moduleKey) (*entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	e := c.take(key)
	c.mu.Unlock()
	if e != nil {
		return e, nil
	}
	select {
	case c.loads <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e = c.take(key); e != nil {
		<-c.loads
		return e, nil
	}
	e = &entry{key: key, ready: make(chan struct{}), users: 2}
	c.entries[key] = e
	// A download goes on when its client gives up, and is there for the next one.
	go c.load(e)
	return e, nil
}

func (c *cache) take(key moduleKey) *entry {
	e := c.entries[key]
	if e == nil {
		return nil
	}
	if e.shelf != nil {
		if e.lacksSymbols && c.now().Sub(e.at) > missMemory {
			c.drop(e)
			return nil
		}
		e.shelf.MoveToFront(e.place)
	}
	e.users++
	return e
}

func (c *cache) load(e *entry) {
	result := load(func() (*module.Module, error) { return c.open(e.key.wanted()) })
	<-c.loads
	c.mu.Lock()
	defer c.mu.Unlock()
	e.loaded, e.shelf = result, &c.found
	if e.at = c.now(); e.err != nil {
		e.shelf = &c.missed
	}
	s := e.shelf
	e.place, s.bytes = s.PushFront(e), s.bytes+e.bytes
	for s.Len() > 1 && (s.Len() > s.maxLength || s.bytes > s.maxBytes) {
		c.drop(s.Back().Value.(*entry))
	}
	e.users--
	if c.closed {
		c.drop(e)
	}
	close(e.ready)
}

func (c *cache) release(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.users--
	c.closeIfUnused(e)
}

// drop forgets a loaded entry. Like take and closeIfUnused, it needs the lock.
func (c *cache) drop(e *entry) {
	if c.entries[e.key] != e {
		return
	}
	delete(c.entries, e.key)
	e.shelf.Remove(e.place)
	e.shelf.bytes -= e.bytes
	c.closeIfUnused(e)
}

func (c *cache) closeIfUnused(e *entry) {
	if e.users == 0 && c.entries[e.key] != e && e.module != nil {
		e.module.Close()
	}
}

func (c *cache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, e := range c.entries {
		if e.shelf != nil {
			c.drop(e)
		}
	}
}
