package arm

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

// maxAhead bounds the instructions read in search of a return.
const maxAhead = 1 << 13

// outlook is what the paths from a site lead to.
type outlook struct {
	exit *frame // a return, or what is surely a tail call
	// The rest matters only without an exit.
	prologue *frame // the saving of the return address, which is thus still to come
	tailCall *frame // an indirect jump, which could also stay within the function
	hasGoto  bool   // an indirect jump that does stay within it
	inBody   bool   // a call, with the frame untouched
	spins    bool   // nothing but a loop that touches neither the stack nor the link register
}

type visit struct {
	at    addr.File
	holds uint8
}

// search follows every path from a site, until one returns.
type search struct {
	*Analyzer
	outlook
	seen map[visit]bool
	// A call may never return, so paths that pass one wait for those that do not.
	now, later []machine
	framing    bool // some path has changed a register that may locate the frame
}

func (z *Analyzer) lookAhead(s site) outlook {
	q := search{Analyzer: z, seen: map[visit]bool{}, outlook: outlook{inBody: s.inCall, spins: true}}
	if !s.inCall || !z.IsData(s.at) {
		q.now = append(q.now, newMachine(s))
	}
	for len(q.now) > 0 && q.exit == nil {
		m := q.now[len(q.now)-1]
		q.now = q.now[:len(q.now)-1]
		if q.follow(&m); len(q.now) == 0 {
			q.now, q.later = q.later, q.now
		}
	}
	q.spins = q.spins && len(q.seen) < maxAhead
	return q.outlook
}

func (q *search) follow(m *machine) {
	fork := func(other *machine) {
		if !q.seen[visit{other.at, other.holds}] && len(q.now) < maxAhead {
			q.now = append(q.now, *other)
		}
	}
	for highest := m.regs[insn.SP]; !q.seen[visit{m.at, m.holds}] && len(q.seen) < maxAhead; {
		q.seen[visit{m.at, m.holds}] = true
		in := q.DecodeARM(m.at, m.it)
		if !highest.inFrame() || !m.regs[insn.SP].below(highest) {
			highest = m.regs[insn.SP]
		}
		if lr := m.regs[insn.LR]; grows(&in) > 0 && m.popped(lr) {
			q.exit = m.frame(m.regs[insn.SP], lr) // a tail call has led to another prologue
			return
		}
		if in.PushesLR() && q.prologue == nil && !m.called {
			q.notePrologue(m, &in, highest)
		}
		wasCalled := m.called
		event := q.step(m, &in, fork)
		if event > jumped || written(&in)&(1<<insn.SP|1<<insn.LR) != 0 {
			q.spins = false
		}
		q.framing = q.framing || movesSP(&in) || in.Op == insn.Add && in.Rn == insn.SP && (in.Rd == 7 || in.Rd == 11)
		q.inBody = q.inBody || m.called && !wasCalled && !q.framing
		switch event {
		case goesOn, jumped:
			continue
		case calls:
			q.later = append(q.later, *m)
		case leaves:
			q.leave(m, &in)
		}
		return
	}
}

// notePrologue takes the machine just before a push of the link register.
func (q *search) notePrologue(m *machine, push *instruction, highest value) {
	_, reserved := q.functionStart(push.At)
	cfa := m.regs[insn.SP].plus(reserved)
	if cfa.below(highest) {
		cfa = highest
	}
	q.prologue = m.frame(cfa, m.regs[insn.LR])
}

func (q *search) leave(m *machine, in *instruction) {
	sp, lr, target := m.regs[insn.SP], m.regs[insn.LR], m.regs[insn.PC]
	switch {
	case in.Flow == insn.Returns:
		q.exit = m.frame(sp, target)
	case m.popped(lr), isStubJump(in):
		q.exit = m.frame(sp, lr)
	case m.popped(target) && lr.kind == unknown: // Thumb-1 cannot pop the link register
		q.exit = m.frame(sp, target)
	case q.tailCall == nil && lr == initial(insn.LR):
		q.tailCall, q.hasGoto = m.frame(sp, lr), q.isGoto(in)
	}
}

func (m *machine) popped(v value) bool { return v.kind == loaded && v.below(m.regs[insn.SP]) }

// isStubJump recognises the jump that ends a PLT entry or a linker's veneer.
func isStubJump(in *instruction) bool {
	if in.Op == insn.AddReg {
		return min(in.Rn, in.Rm) == insn.IP && max(in.Rn, in.Rm) == insn.PC
	}
	return in.Op == insn.Load && (in.Rn == insn.IP || in.Rn == insn.PC)
}
