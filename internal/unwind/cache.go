package unwind

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/stubs"
)

// maxRules bounds the decoded rules that are kept, to about 8 MB.
const maxRules = 200_000

// The other caches have a fixed number of slots, given here in bits.
const (
	hopBits  = 13
	siteBits = 12
	rowBits  = 8
	callBits = 13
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

// ruleKey is an origin in a form that hashes quickly.
type ruleKey struct {
	module *Module
	place  uint64
}

func (o origin) key() ruleKey {
	place := uint64(o.place.Addr-o.module.base) << 2
	if o.place.InCall {
		place |= 1
	}
	if o.place.Thumb {
		place |= 2
	}
	return ruleKey{o.module, place}
}

type cachedRule struct {
	rule   rule.Rule
	method Method
}

type cachedRow struct {
	origin origin
	row    rule.Row
}

// siteSet holds two sites, the newer first, so that two hot addresses with one hash do not evict each other.
type siteSet [2]site

// site looks a position up. It returns nil if that is not in executable memory.
func (w *Walker) site(at position) *site {
	set := &w.sites[slot(uint64(at.pc)^w.version, siteBits)]
	for i := range set {
		if s := &set[i]; s.pc == at.pc && s.version == w.version && s.inCall == at.inCall {
			return s
		}
	}
	region := w.space.Find(w.address(at))
	if region == nil {
		return nil
	}
	c := w.rule(w.origin(region, at))
	if region.Generated {
		w.passing = site{pc: at.pc, inCall: at.inCall, region: region, rule: c.rule, method: c.method}
		return &w.passing
	}
	set[1] = set[0]
	set[0] = site{version: w.version, pc: at.pc, inCall: at.inCall, region: region, rule: c.rule, method: c.method}
	return &set[0]
}

func (w *Walker) rule(o origin) cachedRule {
	if o.module == nil {
		return cachedRule{w.framePointerRule, FramePointer}
	}
	c, ok := w.rules[o.key()]
	if !ok {
		c.method = w.decode(o, &w.scratch, false)
		w.metGoWrapper = w.metGoWrapper || c.method == GoWrapper
		c.rule = w.shorten(&w.scratch, c.method)
		if len(w.rules) == maxRules {
			clear(w.rules)
		}
		w.rules[o.key()] = c
	}
	return c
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
		w.decode(o, &w.scratch, true)
		**c = cachedRow{o, w.scratch}
	}
	return &(*c).row
}

func (w *Walker) decode(o origin, row *rule.Row, allRegisters bool) Method {
	if method, ok := o.module.row(o.place, row, allRegisters); ok {
		return method
	}
	if *row = (rule.Row{}); stubs.MayHaveFrameRecord(o.module.text, o.place) {
		row.SetFramePointer(w.arch)
	}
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
