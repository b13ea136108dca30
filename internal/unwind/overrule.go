package unwind

import "github.com/skink-profiler/skink/internal/unwind/rule"

// maxOpinions bounds the rows that are kept in place of a table's.
const maxOpinions = 1024

// overrule steps out of an interrupted frame by its code, after its table has led to no code at all.
// Tables are tested only at calls. Between them, those of glibc's i386 string functions are
// often wrong, and so are clang's after a callee has popped an argument.
func (w *Walker) overrule(s *state, frames []Frame) bool {
	c, f := &w.complete, &frames[len(frames)-1]
	o := w.origin(f.Region, position{pc: c.regs.PC})
	if c.frame != len(frames)-1 || c.inCall || o.module == nil || o.module.frames == nil {
		return false
	}
	row, ok := w.opinions[o.key()]
	if !ok {
		if row = new(rule.Row); o.module.frames.Row(o.place, row) != nil {
			row = nil
		}
		if w.opinions == nil || len(w.opinions) == maxOpinions {
			w.opinions = map[ruleKey]*rule.Row{}
		}
		w.opinions[o.key()] = row
	}
	if row == nil || row.Apply(w.arch, &c.regs, &w.mem) != nil {
		return false
	}
	c.regs.PC &= w.codeMask
	c.inCall, c.frame = true, c.frame+1
	return w.load(s, &c.regs, true)
}
