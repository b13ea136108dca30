package unwind

import (
	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// The caches are direct-mapped, so a miss costs one decoding and memory stays fixed. These are their sizes, in bits.
const (
	siteBits = 13
	ruleBits = 14
	rowBits  = 8
	callBits = 10
)

// slot spreads keys over a cache by Fibonacci hashing.
func slot(key uint64, bits uint) uint64 { return key * 0x9e3779b97f4a7c15 >> (64 - bits) }

// position is where a frame is, in a process.
type position struct {
	pc     addr.Runtime // with ARM's Thumb bit
	inCall bool         // pc is a return address
}

// site is all that a step needs to know of a position in one version of a space.
type site struct {
	version uint64
	pc      addr.Runtime
	region  *Region
	rule    rule.Rule
	inCall  bool
	method  Method
}

// origin is a place in a module. What is cached under it outlives versions and processes.
type origin struct {
	module *Module
	place  rule.Place
}

type cachedRule struct {
	origin origin
	rule   rule.Rule
	method Method
}

type cachedRow struct {
	origin origin
	row    rule.Row
}

// fill looks a position up, and reports false if it is not in executable memory.
func (w *Walker) fill(s *site, at position) bool {
	region := w.space.Find(w.address(at))
	if region == nil {
		return false
	}
	short, method := w.framePointerRule, FramePointer
	if o := w.origin(region, at); o.module != nil {
		c := &w.rules[slot(uint64(o.place.Addr), ruleBits)]
		if c.origin != o {
			method := w.decode(o, &w.scratch)
			*c = cachedRule{o, w.shorten(&w.scratch, method), method}
		}
		short, method = c.rule, c.method
	}
	*s = site{version: w.version, pc: at.pc, inCall: at.inCall, region: region, rule: short, method: method}
	return true
}

// row returns the whole row for a position. It is valid until the next call.
func (w *Walker) row(region *Region, at position) *rule.Row {
	o := w.origin(region, at)
	if o.module == nil {
		w.scratch.SetFramePointer(w.arch)
		return &w.scratch
	}
	c := &w.rows[slot(uint64(o.place.Addr), rowBits)]
	if *c == nil {
		*c = new(cachedRow)
	}
	if (*c).origin != o {
		w.decode(o, &w.scratch)
		**c = cachedRow{o, w.scratch}
	}
	return &(*c).row
}

func (w *Walker) decode(o origin, row *rule.Row) Method {
	if method, ok := o.module.row(o.place, row); ok {
		return method
	}
	row.SetFramePointer(w.arch)
	return FramePointer
}

func (w *Walker) shorten(row *rule.Row, method Method) rule.Rule {
	// ARM's compilers and instruction sets agree on neither the register nor the layout of a frame record.
	if method == FramePointer && w.arch == arch.ARM {
		return rule.Rule{}
	}
	return row.Rule(w.arch)
}

// origin has no module if the region has none that fits.
func (w *Walker) origin(region *Region, at position) origin {
	m := region.Module
	rel, ok := w.address(at).Rel(region.Base)
	if m == nil || m.text.Arch != w.arch || !ok {
		return origin{}
	}
	return origin{m, rule.Place{Addr: rel.File(m.base), InCall: at.inCall, Thumb: at.pc&w.thumbBit != 0}}
}

// address is where a position's rule is. A return address is looked up one byte
// early, since after a call that never returns it belongs to the next function.
func (w *Walker) address(at position) addr.Runtime {
	a := at.pc &^ w.thumbBit
	if at.inCall {
		a--
	}
	return a
}
