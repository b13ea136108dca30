package framedata

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// maxPushed is how many bytes of arguments may lie on a frame, unless its code shows more.
	maxPushed = 256
	// maxSearch bounds the bytes that are searched in any case.
	maxSearch = 64 << 10
)

// Frame is what is known of a frame at one place. Distances are in bytes, up from the stack pointer to the return address.
type Frame struct {
	Row rule.Row
	// Least and Most bound the distance, if the Row counts from the stack pointer.
	Least, Most int32
	// Stated is the distance by the record's sizes, and Saved the part of it that saved registers take.
	Stated, Saved int32
	// Params is the size of the function's own arguments, as far as it declares them.
	Params int32
	// Reserves means that the locals may include room for a callee's arguments, as they do with clang.
	Reserves bool
	// Unread means that no code bears the record out. The frame may be half built, or half gone.
	Unread bool
}

// FromSP reports whether the Row depends on the distance.
func (f *Frame) FromSP() bool { return f.Row.CFA.How == rule.InRegister && f.Row.CFA.Reg == esp }

// SetDistance makes the Row find the return address at a distance.
func (f *Frame) SetDistance(distance int32) {
	f.Row.CFA.Offset = distance - f.Row.Regs[eip].Offset
}

// Frame describes the frame at a place, or returns rule.ErrNotCovered.
func (t *Table) Frame(at rule.Place, f *Frame) error {
	r, function := t.find(at.Addr)
	if r == nil {
		return rule.ErrNotCovered
	}
	*f = Frame{Stated: r.depth(), Saved: int32(min(r.SavedRegs, unbounded)), Params: int32(min(function.Params, unbounded))}
	f.Reserves = r.Locals > function.Locals // only clang lets them grow
	if err := r.row(&f.Row); err != nil {
		return err
	}
	if f.FromSP() {
		f.Stated = f.Row.CFA.Offset + f.Row.Regs[eip].Offset
		if f.Row.Regs[eip].How != rule.AtCFA || f.Stated < 0 || f.Stated > unbounded {
			return r.malformed()
		}
	}
	f.Least, f.Most = f.Stated, f.Stated+maxPushed
	offset := uint32(at.Addr - function.Start.File(t.base))
	// Microsoft's first record states the frame that the prologue is yet to build, and a handler's that of its parent.
	if offset < function.Prologue && function.Locals > 0 || function.isHandler() {
		f.Least = 0
	}
	s := t.survey(function)
	in := s.at(at)
	switch {
	case in != nil:
		f.refine(s, in)
	case offset == 0 && !at.InCall && t.hasEntry(function):
		f.Row.SetEntry(arch.I386)
		f.Least, f.Most = 0, 0
	default:
		f.Unread = true
	}
	if f.FromSP() {
		f.Least = max(f.Least, min(f.Stated, f.Most)-maxSearch/2)
		f.Most = min(f.Most, f.Least+maxSearch)
		f.SetDistance(min(max(f.Stated, f.Least), f.Most))
	}
	return nil
}

// refine takes in what the code shows.
func (f *Frame) refine(s *survey, in *instruction) {
	exact := in.depth.least == in.depth.most
	switch {
	case !f.FromSP() && exact && in.keepsEBP && (f.Row.CFA.Reg == ebp || in.depth.least <= word):
		// The frame pointer is yet to be set, or has been restored.
		f.Row.SetEntry(arch.I386)
		if in.depth.least > 0 {
			f.Row.ForgetOthers(arch.I386)
		}
	case !f.FromSP():
		return
	case in.keepsEBP:
		f.Row.Regs[ebp] = rule.Location{}
	case s.savedEBP > 0:
		f.Row.Regs[ebp] = rule.Location{How: rule.AtCFA, Offset: f.Row.Regs[eip].Offset - s.savedEBP}
	}
	if in.depth.most >= unbounded/2 {
		f.Least = max(f.Least, in.depth.least)
		f.Most = f.Least + maxPushed + f.Stated
		return
	}
	f.Least, f.Most = in.depth.least, in.depth.most
}

// isHandler knows the records of exception filters and finally blocks, which run in their parent's frame.
func (r *Record) isHandler() bool {
	return strings.HasPrefix(r.Program, "$T0 $ebp = $T2 $esp = $T1 .raSearchStart =")
}

// hasEntry tells a function from a cold part of one, which starts with its frame built.
func (t *Table) hasEntry(function *Record) bool {
	r, _ := t.find(function.Start.File(t.base))
	return function.Prologue > 0 || r.isHandler() || r.depth() == 0 && (r.Kind == FPO || strings.Contains(r.Program, ".raSearch"))
}
