package framedata

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// maxInstructions bounds those that are read of one function, and as many again of its callees.
	maxInstructions = 1 << 17
	// maxSurveyed bounds the instructions that are kept, to about 20 MB.
	maxSurveyed = 1 << 18
	maxCallSize = 7
)

// survey is how deep the stack is at each instruction of a function.
//
// On Windows a callee may pop its arguments, and one behind a pointer does not show whether it does.
// So the depth is bounded from both sides: it is zero at the entry, and zero again at each return.
type survey struct {
	instructions map[addr.File]*instruction
	savedEBP     int32 // how far below the return address, if known
}

type instruction struct {
	depth    span
	size     uint8
	calls    bool
	keepsEBP bool // the register has the caller's value
}

// at returns nil for a place that the code is not seen to reach.
func (s *survey) at(place rule.Place) *instruction {
	if !place.InCall {
		return s.instructions[place.Addr]
	}
	for size := range addr.File(maxCallSize) {
		if in := s.instructions[place.Addr-size]; in != nil && in.calls && addr.File(in.size) == size+1 {
			return in
		}
	}
	return nil
}

func (t *Table) survey(function *Record) *survey {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.surveys[function.Start]
	if s != nil {
		return s
	}
	r := reader{Table: t, function: function, survey: &survey{instructions: map[addr.File]*instruction{}}, pops: map[addr.File]callee{}}
	r.run()
	if t.surveys == nil || t.surveyed > maxSurveyed {
		t.surveys, t.surveyed = map[addr.Rel]*survey{}, 0
	}
	t.surveys[function.Start], t.surveyed = r.survey, t.surveyed+len(r.instructions)+1
	return r.survey
}

// reader makes a survey.
type reader struct {
	*Table
	*survey
	function *Record
	// The paths after a call of unknown code are followed last, since it may not return.
	paths, doubted []path
	links          []link
	pushesEBP      *instruction
	pops           map[addr.File]callee
	calleeSteps    int
}

// path leads from an instruction to an address.
type path struct {
	from     *instruction
	to       addr.File
	change   span
	keepsEBP bool
}

func (r *reader) holds(a addr.File) bool {
	return a-r.function.Start.File(r.base) < addr.File(r.function.Size)
}

func (r *reader) run() {
	first := path{from: &instruction{}, to: r.function.Start.File(r.base), keepsEBP: r.hasEntry(r.function)}
	if !first.keepsEBP {
		first.change = anyChange
	}
	for r.paths = []path{first}; len(r.paths)+len(r.doubted) > 0; {
		list := &r.paths
		if len(r.paths) == 0 {
			list = &r.doubted
		}
		p := (*list)[0]
		*list = (*list)[1:]
		in := r.instructions[p.to]
		if in == nil && r.holds(p.to) && len(r.instructions) < maxInstructions {
			in = r.read(p.to, p.keepsEBP)
		}
		if in != nil {
			r.links = append(r.links, link{&p.from.depth, &in.depth, p.change})
		}
	}
	solve(r.links)
	if p := r.pushesEBP; p != nil && p.depth.least == p.depth.most {
		r.savedEBP = p.depth.least + word
	}
}

// read decodes an instruction, and notes where it leads.
func (r *reader) read(a addr.File, keepsEBP bool) *instruction {
	flow := r.text.Semantics(a)
	if flow.Flow == insn.Undecoded {
		return nil
	}
	in := &instruction{depth: span{0, unbounded}, size: uint8(flow.Size), keepsEBP: keepsEBP}
	r.instructions[a] = in
	next := path{from: in, to: a + flow.Size, keepsEBP: keepsEBP}
	jump := func(to addr.File) { r.paths = append(r.paths, path{from: in, to: to, keepsEBP: keepsEBP}) }
	switch flow.Flow {
	case insn.Next:
		next.change = stackChange(&flow)
		r.followEBP(&flow, &next)
		r.paths = append(r.paths, next)
	case insn.Branch:
		jump(next.to)
		jump(flow.Target)
	case insn.Jump:
		jump(flow.Target)
	case insn.JumpIndirect:
		r.cases(a, jump)
	case insn.Returns:
		in.depth, in.keepsEBP = span{}, true
	case insn.Call, insn.CallIndirect:
		in.calls = true
		r.call(a, flow.Instruction, next)
	}
	return in
}

func (r *reader) followEBP(in *insn.Semantics, next *path) {
	switch {
	case in.Pushes(ebp, esp):
		if next.keepsEBP && r.pushesEBP == nil {
			r.pushesEBP = next.from
		}
	case in.PopsFP:
		next.keepsEBP = true
		if r.pushesEBP != nil { // the stack is as it was then, whatever came between
			r.paths = append(r.paths, path{from: r.pushesEBP, to: next.to, keepsEBP: true})
		}
	case in.Sets(ebp):
		next.keepsEBP = false
	}
}

// cases follows a switch's table for as long as it points into the function.
func (r *reader) cases(a addr.File, jump func(addr.File)) {
	const loadSize = 7
	_, x := r.text.DecodeX86(a)
	target := x.Args[0]
	if load, x := r.text.DecodeX86(a - loadSize); load.Size == loadSize && x.Op == x86asm.MOV && x.Args[0] == target {
		target = x.Args[1]
	}
	table, ok := target.(x86asm.Mem)
	if !ok || table.Base != 0 || table.Scale != word {
		return
	}
	for b := r.text.BytesAt(addr.File(uint32(table.Disp))); len(b) >= word && len(r.paths)+len(r.links) < 4*maxInstructions; b = b[word:] {
		to := addr.File(binary.LittleEndian.Uint32(b))
		if !r.holds(to) {
			return
		}
		jump(to)
	}
}

func (r *reader) call(a addr.File, flow insn.Instruction, next path) {
	if uint32(a-r.function.Start.File(r.base)) < r.function.Prologue && r.endsPrologue(a, next) {
		return
	}
	if record, _ := r.find(a); record != nil && !r.function.isHandler() && record.Prologue <= uint32(a-record.Start.File(r.base)) {
		// Some records count a frame pointer that is no part of the frame, so this bounds only those without.
		if row := new(rule.Row); record.row(row) == nil && row.CFA.Reg == esp {
			r.links = append(r.links, link{new(span), &next.from.depth, span{record.depth(), unbounded}})
		}
	}
	c := callee{}
	if flow.Flow == insn.Call {
		c = r.callee(flow.Target)
	}
	switch {
	case flow.Flow == insn.Call && flow.Target == next.to: // to learn its own address
		next.change = span{word, word}
		r.paths = append(r.paths, next)
	case c.returns:
		next.change = span{-c.pops, -c.pops}
		r.paths = append(r.paths, next)
	case !c.never:
		next.change = span{-unbounded, 0}
		r.doubted = append(r.doubted, next)
	}
}

// endsPrologue handles a call of the helpers that build a frame for their caller, as __chkstk and __SEH_prolog4 do.
// They are told from others by the push or the size in eax that comes directly before.
func (r *reader) endsPrologue(a addr.File, next path) bool {
	const setupSize = 5
	setup, x := r.text.DecodeX86(a - setupSize)
	if _, constant := x.Args[1].(x86asm.Imm); setup.Size != setupSize || !constant && x.Op != x86asm.PUSH {
		return false
	}
	var row rule.Row
	next.change = span{0, unbounded}
	if r.function.row(&row) != nil || row.CFA.Reg != esp {
		next.keepsEBP = false
	} else if size, ok := x.Args[1].(x86asm.Imm); ok && x.Op == x86asm.MOV && x.Args[0] == x86asm.EAX {
		if body, _ := r.find(next.to); body != nil && int64(body.Locals) == int64(size) && size < unbounded {
			next.change = span{int32(size), int32(size)}
		}
	}
	r.paths = append(r.paths, next)
	return true
}

// callee is what a call does to the stack. The zero callee is unknown.
type callee struct {
	returns, never bool
	pops           int32
}

// callee looks for the return instruction that a call comes back by.
func (r *reader) callee(start addr.File) callee {
	c, ok := r.pops[start]
	if ok {
		return c
	}
	c.never = true
	seen := map[addr.File]bool{}
	for pending := []addr.File{start}; len(pending) > 0 && !c.returns; {
		a := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[a] {
			continue
		}
		seen[a] = true
		if r.calleeSteps++; r.calleeSteps > maxInstructions {
			return callee{}
		}
		in := r.text.Semantics(a)
		switch in.Flow {
		case insn.Returns:
			c = callee{returns: true, pops: int32(uint16(in.Pops))}
		case insn.Branch:
			pending = append(pending, a+in.Size, in.Target)
		case insn.Jump:
			pending = append(pending, in.Target)
		case insn.Call, insn.CallIndirect:
			// What follows a call that never returns may be another function.
			if _, function := r.find(a); function == nil {
				c.never = false
			} else if function.covers(addr.Rel(a + in.Size - r.base)) {
				pending = append(pending, a+in.Size)
			}
		case insn.Next:
			pending = append(pending, a+in.Size)
		default:
			c.never = c.never && in.Flow == insn.Traps && !in.Padding // a breakpoint can be passed
		}
	}
	r.pops[start] = c
	return c
}
