// Package rule is the common language of unwind tables: how to get from a
// frame's registers to its caller's.
//
// Every source of rules produces a Row, which can say anything that DWARF can. Most rows boil down to
// a Rule, which is small enough to cache and quick to follow.
package rule

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// ErrNotCovered is a source's answer for an address that it knows nothing about.
var ErrNotCovered = errors.New("not covered")

// Place is where in a binary a frame is.
type Place struct {
	// Addr is the instruction that runs next or, if InCall, the last byte of the call that is under way.
	Addr   addr.File
	InCall bool
	Thumb  bool
}

// How is the way to recover a value.
type How uint8

// The ways to recover a value. The CFA is found by InRegister or IsExpression.
const (
	Same         How = iota // the register still holds it
	Undefined               // it is lost; of the return address: there is no caller
	AtCFA                   // in memory at CFA+Offset
	IsCFA                   // CFA+Offset itself
	InRegister              // Reg+Offset
	AtExpression            // in memory at the address that Expr computes
	IsExpression            // what Expr computes
)

// Location tells where one of the caller's values is.
type Location struct {
	How    How
	Reg    arch.Reg
	Offset int32
	Expr   []byte // a DWARF expression
}

// Columns counts the general registers, and one more for arm64's program counter.
const Columns = arch.RegCount + 1

// Row leads from a frame to its caller at one instruction. The zero Row leads nowhere.
type Row struct {
	// CFA is the canonical frame address: the caller's stack pointer, unless Regs has a rule for that.
	CFA    Location
	Regs   [Columns]Location
	Return arch.Reg // the column of the return address
	// RedZone has a bit for each register that was saved below the stack pointer.
	// Any other whose slot lies there has been popped, which compilers do not record.
	RedZone uint64
	// EverSaved has a bit for each register that a DWARF table has put on the stack so far, even if it is back.
	EverSaved uint64
	// Signal means that the caller was interrupted: its address is no return address.
	Signal bool
	// BodyOnly means that the table has this one row for a whole function, so it is wrong in the prologue and the epilogues.
	BodyOnly bool
	// Signed means that the return address carries an arm64 authentication code.
	Signed bool
	// Cloned marks the instructions that a new thread shares with its creator.
	// The new thread, whose system call returned zero, has no caller.
	Cloned bool
}

// PCColumn returns DWARF's number for the program counter.
func PCColumn(a arch.Arch) arch.Reg {
	switch a {
	case arch.AMD64:
		return 16
	case arch.I386:
		return 8
	case arch.ARM:
		return 15
	default:
		return arch.RegCount
	}
}

// SetEntry makes r the row at a function's first instruction.
func (r *Row) SetEntry(a arch.Arch) {
	*r = Row{CFA: Location{How: InRegister, Reg: a.SP()}, Return: a.LR()}
	if a.LR() == arch.NoReg {
		r.CFA.Offset, r.Return = int32(a.PtrSize()), PCColumn(a)
		r.Regs[r.Return] = Location{How: AtCFA, Offset: -r.CFA.Offset}
	}
}

// SetOutermost makes r the row of a frame that has no caller.
func (r *Row) SetOutermost(a arch.Arch) {
	r.SetEntry(a)
	r.Regs[r.Return] = Location{How: Undefined}
}

// SetFramePointer makes r the row of a function whose frame pointer points at
// its caller's, with the return address above. The other registers are lost.
func (r *Row) SetFramePointer(a arch.Arch) {
	word := int32(a.PtrSize())
	r.SetEntry(a)
	r.ForgetOthers(a)
	r.CFA = Location{How: InRegister, Reg: a.FP(), Offset: 2 * word}
	r.Regs[a.FP()] = Location{How: AtCFA, Offset: -2 * word}
	r.Regs[r.Return] = Location{How: AtCFA, Offset: -word}
}

// ForgetOthers marks all but the stack pointer, the frame pointer and the return address as lost.
func (r *Row) ForgetOthers(a arch.Arch) {
	for reg := range arch.Reg(Columns) {
		if reg != a.SP() && reg != a.FP() && reg != r.Return {
			r.Regs[reg] = Location{How: Undefined}
		}
	}
}

// Text describes the row for people, as in "cfa=sp+16 ra=[cfa-8] fp=[cfa-16]".
func (r *Row) Text(a arch.Arch) string {
	ra := r.Regs[r.Return]
	switch ra.How {
	case Undefined:
		return "outermost frame"
	case Same:
		ra = Location{How: InRegister, Reg: r.Return}
	}
	parts := []string{"cfa=" + r.CFA.text(a), "ra=" + ra.text(a)}
	for reg := range arch.Reg(Columns) {
		if l := r.Regs[reg]; reg != r.Return && l.How != Same && l.How != Undefined {
			parts = append(parts, registerName(a, reg)+"="+l.text(a))
		}
	}
	if r.Signal {
		parts = append(parts, "(signal frame)")
	}
	if r.Signed {
		parts = append(parts, "(signed return address)")
	}
	if r.Cloned {
		parts = append(parts, "(outermost in a new thread)")
	}
	return strings.Join(parts, " ")
}

func (l Location) text(a arch.Arch) string {
	switch l.How {
	case AtCFA:
		return fmt.Sprintf("[cfa%+d]", l.Offset)
	case IsCFA:
		return fmt.Sprintf("cfa%+d", l.Offset)
	case InRegister:
		return fmt.Sprintf("%s%+d", registerName(a, l.Reg), l.Offset)
	case AtExpression:
		return fmt.Sprintf("[expr(%x)]", l.Expr)
	case IsExpression:
		return fmt.Sprintf("expr(%x)", l.Expr)
	default:
		return "unknown"
	}
}

var x86Names = map[arch.Arch][]string{
	arch.AMD64: {"rax", "rdx", "rcx", "rbx", "rsi", "rdi"},
	arch.I386:  {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"},
}

func registerName(a arch.Arch, reg arch.Reg) string {
	switch {
	case reg == a.SP():
		return "sp"
	case reg == a.FP():
		return "fp"
	case reg == a.LR():
		return "lr"
	case int(reg) < len(x86Names[a]):
		return x86Names[a][reg]
	case a == arch.ARM64:
		return fmt.Sprintf("x%d", reg)
	default:
		return fmt.Sprintf("r%d", reg)
	}
}

// NarrowRedZone notes the slots that the stack pointer has come to cover. Those that it never has are in the red zone.
func (r *Row) NarrowRedZone(a arch.Arch) {
	for rest := r.RedZone; rest != 0; rest &= rest - 1 {
		if reg := arch.Reg(bits.TrailingZeros64(rest)); !r.BelowSP(a, reg) {
			r.RedZone &^= 1 << reg
		}
	}
}
