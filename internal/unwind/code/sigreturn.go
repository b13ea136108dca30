package code

import (
	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// signalFrame is a trampoline that calls rt_sigreturn, and the registers that Linux saved for it.
type signalFrame struct {
	pattern
	offset int32      // from the stack pointer to the first of them
	regs   []arch.Reg // in the order of struct sigcontext
}

var amd64Context = []arch.Reg{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}

var signalFrames = map[arch.Arch][]signalFrame{
	// The stack pointer is at a ucontext, whose registers follow uc_flags, uc_link and uc_stack.
	arch.AMD64: {
		{compile("48 c7 c0 0f 00 00 00", syscall), 40, amd64Context},
		{compile("b8 0f 00 00 00", syscall), 40, amd64Context},
	},
	// A siginfo comes first. The sigcontext is 176 bytes into the ucontext, and starts with the fault's address.
	arch.ARM64: {
		{compile("68 11 80 d2", "01 00 00 d4"), 128 + 176 + 8, firstRegisters(rule.Columns)},
	},
}

func firstRegisters(n int) []arch.Reg {
	regs := make([]arch.Reg, n)
	for i := range regs {
		regs[i] = arch.Reg(i)
	}
	return regs
}

// Sigreturn knows the trampolines that signal handlers return to. Those of musl, Go and arm64's vDSO have no table.
type Sigreturn struct{ Text }

// Row implements rule.Source.
func (s Sigreturn) Row(at rule.Place, row *rule.Row) error {
	pc := at.Addr
	if at.InCall {
		pc++
	}
	for _, frame := range signalFrames[s.Arch] {
		if _, ok := frame.locate(s.Text, pc, 1); !ok {
			continue
		}
		*row = rule.Row{CFA: rule.Location{How: rule.InRegister, Reg: s.Arch.SP()}, Return: rule.PCColumn(s.Arch), Signal: true}
		for i, reg := range frame.regs {
			row.Regs[reg] = rule.Location{How: rule.AtCFA, Offset: frame.offset + int32(i*s.Arch.PtrSize())}
		}
		return nil
	}
	return rule.ErrNotCovered
}
