package session

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets garbage grow as large as what is live, from 4 MB up. Most of a recorder's heap is tables
// that the collector need not read, so that is too often at first and too seldom later.
const (
	firstHeapPercent = 400 // of 4 MB
	leastGarbage     = 6 << 20
	garbagePercent   = 25
)

// paceCollector fits the garbage collector to a recording, until restore is called. GOGC overrules it.
func paceCollector() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	p := &collectorPace{}
	usual := debug.SetGCPercent(firstHeapPercent)
	p.awaitCollection()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ended = true
		debug.SetGCPercent(usual)
	}
}

type collectorPace struct {
	mu    sync.Mutex
	ended bool
}

func (p *collectorPace) awaitCollection() { runtime.AddCleanup(new(*byte), (*collectorPace).adjust, p) }

func (p *collectorPace) adjust() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := int(min(max(100*leastGarbage/(live[0].Value.Uint64()+1), garbagePercent), firstHeapPercent))
	if debug.SetGCPercent(percent); percent > garbagePercent { // from then on it would only stay there
		p.awaitCollection()
	}
}

// memoryIsShort reports whether what is live takes over half of GOMEMLIMIT.
func memoryIsShort() bool {
	bytes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(bytes)
	return bytes[0].Value.Uint64() > bytes[1].Value.Uint64()/2
}
