package breakpad

import (
	"bytes"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// Rules returns the file's STACK CFI records as a table for a binary that is linked at base, or nil if there are none.
func (f *File) Rules(base addr.File) rule.Table {
	if f.Arch == arch.Unknown || len(f.index().rules) == 0 {
		return nil
	}
	return table{f, base}
}

type table struct {
	*File
	base addr.File
}

func (t table) find(at addr.File) (e entry, a uint32, ok bool) {
	rel, inImage := at.Rel(t.base)
	e, ok = t.index().rules.covering(uint32(rel))
	return e, uint32(rel), ok && inImage
}

// FunctionAt implements rule.Table.
func (t table) FunctionAt(a addr.File) (start addr.File, size uint64, ok bool) {
	e, _, ok := t.find(a)
	return addr.Rel(e.start).File(t.base), uint64(e.size), ok
}

// Coverage implements rule.Table.
func (t table) Coverage() (rule.Coverage, error) {
	x := t.index()
	coverage := rule.Coverage{Entries: len(x.rules)}
	for _, e := range x.rules {
		coverage.CoveredBytes += uint64(e.size)
	}
	return coverage, x.damage
}

// Row implements rule.Source.
func (t table) Row(at rule.Place, row *rule.Row) error {
	e, a, ok := t.find(at.Addr)
	if !ok {
		return rule.ErrNotCovered
	}
	r, rest := t.open(e)
	r.take("CFI")
	r.take("INIT")
	r.span()
	s := rowState{arch: t.Arch}
	for changes := false; ; {
		if !s.apply(r) {
			return t.malformed(rest.start)
		}
		if r, _ = rest.next(); !r.take("STACK") || !r.take("CFI") || r.take("INIT") {
			s.row.BodyOnly = !changes && t.Arch == arch.AMD64 && t.IsFor(Windows)
			return s.finish(row)
		}
		from := r.hex()
		if from > a {
			return s.finish(row)
		}
		changes = changes || from > e.start
	}
}

// rowState is the rules in force. It keeps .ra in the program counter's column.
type rowState struct {
	arch    arch.Arch
	row     rule.Row
	namedRA bool // and not just the program counter
}

// apply takes in a record's "name: expression" pairs.
func (s *rowState) apply(r record) bool {
	var buffer [8][]byte
	for name := r.word(); len(name) > 0; {
		tokens, word := buffer[:0], r.word()
		for ; len(word) > 0 && word[len(word)-1] != ':' && len(tokens) <= maxTokens; word = r.word() {
			tokens = append(tokens, word)
		}
		target, isName := bytes.CutSuffix(name, []byte(":"))
		if !isName || !s.set(target, tokens) {
			return false
		}
		name = word
	}
	// A slot that the stack pointer has once covered, and no longer does, has been popped.
	s.row.NarrowRedZone(s.arch)
	return !r.bad
}

func (s *rowState) set(name []byte, tokens [][]byte) (ok bool) {
	if string(name) == ".cfa" {
		s.row.CFA, ok = parseRule(s.arch, tokens, true)
		return ok
	}
	reg, pc := registerNamed(s.arch, name), rule.PCColumn(s.arch)
	switch {
	case string(name) == ".ra":
		reg, s.namedRA = pc, true
	case reg == arch.NoReg, reg == pc && s.namedRA:
		return true
	}
	l, ok := parseRule(s.arch, tokens, false)
	if l.How == rule.InRegister && l.Reg == reg && l.Offset == 0 && reg != s.arch.SP() {
		l = rule.Location{}
	}
	s.row.Regs[reg] = l
	s.row.RedZone |= 1 << reg
	return ok
}

func (s *rowState) finish(row *rule.Row) error {
	pc, lr, sp := rule.PCColumn(s.arch), s.arch.LR(), s.arch.SP()
	ra := s.row.Regs[pc]
	if s.row.CFA.How == rule.Same || s.row.CFA.How == rule.Undefined || ra.How == rule.Same {
		return rule.ErrNotCovered
	}
	*row = s.row
	row.Return, row.Signal = pc, restoresAll(s.arch, row)
	if l := &row.Regs[sp]; l.How == rule.IsCFA && l.Offset == 0 {
		*l = rule.Location{}
	}
	if lr == arch.NoReg || row.Signal {
		return nil
	}
	// Short rules have the return address in the link register's column.
	if ra.How == rule.InRegister && ra.Reg == lr && ra.Offset == 0 {
		ra = rule.Location{}
	}
	row.Return, row.Regs[lr], row.Regs[pc] = lr, ra, rule.Location{}
	row.RedZone = row.RedZone&^(1<<lr|1<<pc) | row.RedZone>>pc&1<<lr
	return nil
}
