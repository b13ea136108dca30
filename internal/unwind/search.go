package unwind

import (
	"errors"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/framedata"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// evidence is what speaks for a word being a frame's return address.
type evidence uint8

const (
	refuted    evidence = iota
	unknowable          // it points into a module of which nothing is at hand
	plausible           // it lies inside a function and, where the code is at hand, follows a call that may reach the frame
	proven              // that call is a direct one
)

const (
	x86Word     = 4
	x86CallSize = 5
	// maxUndeclared is how far the return address is thought to lie, at most, beyond the place that the records foretell.
	maxUndeclared = 32
	// unexpected is no distance.
	unexpected = -1
)

// search steps out of the last of frames by x86 frame data, which may leave open where the return address is.
// It takes the place of step and interpret for every frame whose rule comes from there.
func (w *Walker) search(s *state, frames []Frame) (Method, End) {
	q, method := returnSearch{Walker: w, state: *s, frames: frames}, FrameData
	if !w.frameData(&frames[len(frames)-1], &q.Frame) {
		return method, BadRule
	}
	switch {
	case q.FromSP() && q.Least < q.Most:
		distance, end := q.run()
		if end != goOn {
			return method, end
		}
		if !q.isCertain(distance) {
			method = StackSearch
		}
		q.SetDistance(distance)
	case !q.FromSP() && q.Unread && q.mayLackFrame():
		return method, BadReturnAddress
	}
	return method, q.leave(s)
}

// leave follows the row, now that it is settled.
func (q *returnSearch) leave(s *state) End {
	w, frames := q.Walker, q.frames
	// No later step could repeat the search from the row alone, so the complete state keeps up.
	c, last := &w.complete, len(frames)-1
	for c.frame < last {
		if w.advance(c, frames) != nil {
			break
		}
	}
	if sp, _ := c.regs.Get(w.arch.SP()); c.frame != last || sp != s.sp {
		*c = w.partialState(s, last)
	}
	err := q.Row.Apply(w.arch, &c.regs, &w.mem)
	sp, _ := c.regs.Get(w.arch.SP())
	switch {
	case errors.Is(err, rule.ErrRegister):
		return UnknownRegister
	case errors.Is(err, rule.ErrMemory):
		return LeftStack
	case err != nil, sp <= s.sp:
		return BadRule
	case c.regs.PC == 0 && !q.FromSP() && frames[last].Region.StartsThreads:
		return Whole
	case q.judge(uint64(c.regs.PC), false) == refuted:
		return BadReturnAddress
	}
	c.inCall, c.frame = true, last+1
	w.load(s, &c.regs, true)
	return goOn
}

func (w *Walker) frameData(f *Frame, frame *framedata.Frame) bool {
	o := w.origin(f.Region, position{f.PC, f.Address != f.PC})
	if o.module == nil {
		return false
	}
	table := o.module.FrameData()
	return table != nil && table.Frame(o.place, frame) == nil
}

// returnSearch looks for one frame's return address. The danger is a stale one among
// locals that have not been written yet: it passes every test that the true one does.
type returnSearch struct {
	*Walker
	state
	framedata.Frame
	frames []Frame
}

// run returns the distance from the stack pointer to the return address.
func (q *returnSearch) run() (int32, End) {
	start, expected := q.expect()
	for d := start; d <= q.Most; d += x86Word {
		value, ok := q.mem.word(q.sp+uint64(d), x86Word)
		if !ok {
			return 0, LeftStack
		}
		foretold := d == expected || q.Reserves && d == q.Stated && expected > d
		switch e := q.judge(value, !foretold); {
		case e == refuted:
		case e == unknowable && !foretold, q.mayBeLeaving(foretold):
			return 0, BadReturnAddress
		case e == proven, !q.hasRival(d, q.Stated):
			return d, goOn
		case foretold && expected-d > q.Saved && q.holdsAddress(expected, expected):
			return q.either(d, expected) // the arguments may have been stored or pushed
		case foretold && (!q.hasRival(d, maxUndeclared) || q.leadsOn(d)):
			return d, goOn
		default:
			return 0, BadReturnAddress
		}
	}
	return 0, BadReturnAddress
}

// isCertain reports whether the choice of a distance rests on more than what is usual: the
// code proves the call, or no other word that the frame could reach may be its return address.
func (q *returnSearch) isCertain(distance int32) bool {
	if value, _ := q.mem.word(q.sp+uint64(distance), x86Word); q.judge(value, false) == proven {
		return true
	}
	nearest := q.Least
	if q.Unread && !q.inCall { // the frame may be half gone
		nearest = 0
	}
	return !q.holdsAddress(nearest, distance-x86Word) && !q.holdsAddress(distance+x86Word, min(distance+q.Stated, q.Most))
}

// either chooses between two distances, if only one of them leads on.
func (q *returnSearch) either(near, far int32) (int32, End) {
	switch nearLeads := q.leadsOn(near); {
	case nearLeads == q.leadsOn(far):
		return 0, BadReturnAddress
	case nearLeads:
		return near, goOn
	}
	return far, goOn
}

// expect returns where to start, and where the return address is if only the callee's declared arguments are pushed.
func (q *returnSearch) expect() (start, expected int32) {
	start, expected = q.Stated, q.Stated
	var callee framedata.Frame
	switch {
	case q.Least < q.Stated && q.Unread:
		return q.Least, unexpected
	case !q.inCall && q.Unread && q.Stated == q.Saved:
		start = 0 // a frame without locals has nothing stale, and may be popping its registers
	case !q.inCall && !q.Unread:
		return q.Least, unexpected
	case !q.inCall:
	case len(q.frames) < 2 || !q.frameData(&q.frames[len(q.frames)-2], &callee):
		expected = unexpected
	default:
		if expected += callee.Params; !q.Reserves && expected <= q.Most {
			start = expected
		}
	}
	if !q.Unread {
		start = max(start, q.Least)
	}
	return start, expected
}

// hasRival reports whether the word at a distance could be a local of the frame, up to reach below the true return address.
func (q *returnSearch) hasRival(distance, reach int32) bool {
	if q.Stated == q.Saved {
		return false
	}
	nearest := distance + x86Word
	if q.Reserves { // the registers are saved above the locals
		nearest += q.Saved
	}
	return q.holdsAddress(nearest, min(distance+reach, distance+q.Stated, q.Most))
}

// leadsOn reports whether the frame of the return address at a distance is, in turn, as its record says.
func (q *returnSearch) leadsOn(distance int32) bool {
	value, _ := q.mem.word(q.sp+uint64(distance), x86Word)
	ra := addr.Runtime(value)
	caller := Frame{Region: q.space.Find(ra - 1), Address: ra - 1, PC: ra}
	var next framedata.Frame
	if caller.Region == nil || !q.frameData(&caller, &next) {
		return false
	}
	if !next.FromSP() {
		frame, c := q.Frame, q.partialState(&q.state, 0)
		frame.SetDistance(distance)
		err := frame.Row.Apply(q.arch, &c.regs, &q.mem)
		fp, ok := c.regs.Get(q.arch.FP())
		end := int32(min(fp-q.sp, uint64(distance)+maxUndeclared))
		return err == nil && ok && end > distance && !q.holdsAddress(distance+x86Word, end)
	}
	outer := returnSearch{Walker: q.Walker, state: q.state, frames: []Frame{caller}}
	bare := distance + x86Word + next.Stated
	return outer.holdsAddress(bare+q.Params, bare+q.Params) || next.Reserves && outer.holdsAddress(bare, bare)
}

// mayBeLeaving reports whether an interrupted frame could be in its epilogue, which records do not describe.
// A return address that was foretold gives way only to one that leads on.
func (q *returnSearch) mayBeLeaving(foretold bool) bool {
	if q.inCall || !q.Unread || q.Least < q.Stated || q.Stated == q.Saved {
		return false
	}
	for left := int32(0); left <= min(q.Saved, maxUndeclared); left += x86Word {
		d := left
		if !q.Reserves && left > 0 { // the registers are popped before the locals
			d = q.Stated - left
		}
		if q.holdsAddress(d, d) && (!foretold || q.leadsOn(d)) {
			return true
		}
	}
	return false
}

// mayLackFrame reports whether the frame pointer could still, or again, be the caller's. Following it would skip the caller.
func (q *returnSearch) mayLackFrame() bool {
	if q.inCall || q.Row.CFA.Reg == q.arch.FP() && q.fp == q.sp {
		return false
	}
	if top, _ := q.mem.word(q.sp, x86Word); top == q.fp {
		return q.holdsAddress(x86Word, x86Word)
	}
	return q.holdsAddress(0, 0)
}

// holdsAddress reports whether any word between two distances could be the return address.
func (q *returnSearch) holdsAddress(from, to int32) bool {
	for d := from; d <= to; d += x86Word {
		value, ok := q.mem.word(q.sp+uint64(d), x86Word)
		if !ok {
			break
		}
		if q.judge(value, true) != refuted {
			return true
		}
	}
	return false
}

// judge weighs a word. One that is only met in a search gets no benefit of the doubt.
func (q *returnSearch) judge(value uint64, searched bool) evidence {
	ra := position{addr.Runtime(value), true}
	region := q.space.Find(q.address(ra))
	if region == nil {
		return refuted
	}
	o := q.origin(region, ra)
	if o.module == nil {
		return unknowable
	}
	at := o.place.Addr + 1
	if len(o.module.text.BytesAt(o.place.Addr)) > 0 {
		if !q.canReturn(&q.frames[len(q.frames)-1], region, ra.pc) {
			return refuted
		}
		call, _ := o.module.text.DecodeX86(at - x86CallSize)
		if callee := q.frames[len(q.frames)-1]; call.Flow == insn.Call && callee.Region.Module == o.module {
			if start, _, ok := o.module.FunctionAt(addr.Rel(callee.Address - callee.Region.Base).File(o.module.base)); ok && start == call.Target {
				return proven
			}
		}
		return plausible
	}
	start, size, ok := o.module.FunctionAt(o.place.Addr)
	switch {
	case !ok && o.module.FrameData() == nil:
		return unknowable
	case !ok, at-start < 2: // no call is shorter
		return refuted
	case searched && uint64(at-start) == size:
		// After a call that never returns, or a pointer to the next function.
		if next, _, _ := o.module.FunctionAt(at); next == at {
			return refuted
		}
	}
	return plausible
}
