package rule

import (
	"errors"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// Why a row gives no caller.
var (
	ErrOutermost = errors.New("the frame has no caller")
	ErrRegister  = errors.New("a register is unknown")
	ErrMemory    = errors.New("memory cannot be read")
	ErrMalformed = errors.New("the rule is malformed")
)

// syscallResult is the register in which a system call returns, on every architecture.
const syscallResult arch.Reg = 0

// Memory is what a row may read.
type Memory interface {
	// Uint reads an integer of 1 to 8 bytes.
	Uint(a addr.Runtime, size int) (uint64, bool)
}

// frame is what a row is applied to.
type frame struct {
	arch    arch.Arch
	regs    *arch.Regs
	mem     Memory
	sp, cfa uint64
}

// Apply turns a frame's registers into its caller's. It fails, and leaves them
// alone, if it cannot recover the stack pointer or the return address; any
// other register that it cannot recover becomes unknown.
func (r *Row) Apply(a arch.Arch, regs *arch.Regs, mem Memory) error {
	result, known := regs.Get(syscallResult)
	if r.Regs[r.Return].How == Undefined || r.Cloned && known && result == 0 {
		return ErrOutermost
	}
	f := frame{arch: a, regs: regs, mem: mem}
	f.sp, _ = regs.Get(a.SP())
	if err := f.findCFA(&r.CFA); err != nil {
		return err
	}
	caller := *regs
	caller.Set(a.SP(), f.cfa)
	left := !r.Signal && f.leftRealignedFrame(r)
	for reg := range arch.Reg(Columns) {
		how := r.Regs[reg].How
		if reg != r.Return && (how == Same || left && how == AtExpression) {
			continue
		}
		v, err := f.recover(r, reg)
		switch {
		case err != nil && (reg == r.Return || reg == a.SP()):
			return err
		case err != nil:
			caller.Forget(reg)
		case reg == r.Return:
			caller.PC = addr.Runtime(v)
		default:
			caller.Set(reg, v)
		}
	}
	caller.Forget(r.Return)
	if !r.Signal {
		caller.Forget(a.LR()) // the call overwrote it
	}
	*regs = caller
	return nil
}

func (f *frame) findCFA(l *Location) (err error) {
	switch l.How {
	case InRegister:
		f.cfa, err = f.offsetFrom(uint64(l.Reg), int64(l.Offset))
	case IsExpression:
		f.cfa, err = f.evaluate(l.Expr, false)
	default:
		err = ErrMalformed
	}
	return err
}

// leftRealignedFrame detects the last instructions of a function whose stack
// gcc has realigned. Its table locates saved registers through the frame
// pointer even after that has been popped, and so points outside the frame.
func (f *frame) leftRealignedFrame(r *Row) bool {
	l := &r.Regs[f.arch.FP()]
	if l.How != AtExpression || r.CFA.How != InRegister {
		return false
	}
	slot, err := f.evaluate(l.Expr, true)
	return err == nil && (slot < f.sp || slot >= f.cfa)
}

func (f *frame) recover(r *Row, reg arch.Reg) (uint64, error) {
	l := &r.Regs[reg]
	slot := f.wrap(f.cfa + uint64(l.Offset))
	switch l.How {
	case Same:
		return f.live(reg)
	case IsCFA:
		return slot, nil
	case InRegister:
		return f.offsetFrom(uint64(l.Reg), int64(l.Offset))
	case IsExpression:
		return f.evaluate(l.Expr, true)
	case AtExpression:
		var err error
		if slot, err = f.evaluate(l.Expr, true); err != nil {
			return 0, err
		}
	case AtCFA:
	default:
		return 0, ErrRegister
	}
	// Slots are only popped off this stack: longjmp's rows point into its buffer.
	onStack := !r.Signal && f.cfa >= f.sp && slot < f.cfa
	if onStack && slot < f.sp && r.RedZone&(1<<reg) == 0 {
		return f.live(reg)
	}
	return f.load(slot, f.arch.PtrSize())
}

func (f *frame) live(reg arch.Reg) (uint64, error) {
	if v, ok := f.regs.Get(reg); ok {
		return v, nil
	}
	return 0, ErrRegister
}

func (f *frame) offsetFrom(reg uint64, offset int64) (uint64, error) {
	if reg == uint64(PCColumn(f.arch)) {
		return f.wrap(uint64(f.regs.PC) + uint64(offset)), nil
	}
	v, err := f.live(arch.Reg(min(reg, uint64(arch.NoReg))))
	return f.wrap(v + uint64(offset)), err
}

func (f *frame) load(a uint64, size int) (uint64, error) {
	if v, ok := f.mem.Uint(addr.Runtime(a), size); ok {
		return v, nil
	}
	return 0, ErrMemory
}

// wrap cuts v down to a word.
func (f *frame) wrap(v uint64) uint64 {
	if f.arch.PtrSize() == 4 {
		return uint64(uint32(v))
	}
	return v
}

// signed reads a word as a signed number.
func (f *frame) signed(v uint64) int64 {
	if f.arch.PtrSize() == 4 {
		return int64(int32(v))
	}
	return int64(v)
}
