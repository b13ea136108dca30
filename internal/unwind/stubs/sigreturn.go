package stubs

import (
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// signalFrame is a trampoline that calls sigreturn or rt_sigreturn, and the registers that Linux saved for it.
type signalFrame struct {
	pattern
	offset int32      // from the stack pointer to the first of them
	regs   []arch.Reg // in the order of struct sigcontext
}

var amd64Context = []arch.Reg{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}

// i386Context starts after the segment registers, and has a trap's number and code before the program counter.
var i386Context = []arch.Reg{7, 6, 5, 4, 3, 2, 1, 0, arch.NoReg, arch.NoReg, 8}

var signalFrames = map[arch.Arch][]signalFrame{
	// The stack pointer is at a ucontext, whose registers follow uc_flags, uc_link and uc_stack.
	arch.AMD64: {
		{compile("48 c7 c0 0f 00 00 00", syscall), 40, amd64Context},
		{compile("b8 0f 00 00 00", syscall), 40, amd64Context},
	},
	arch.I386: {
		// The old frame has the signal's number, which the trampoline pops, then a sigcontext.
		{compile("58 b8 77 00 00 00 " + int80), 4 + 16, i386Context},
		{compile("b8 77 00 00 00", int80), 16, i386Context},
		// The handler's three arguments, a siginfo, and a ucontext.
		{compile("b8 ad 00 00 00", int80), 12 + 128 + 20 + 16, i386Context},
	},
	// sigreturn has a ucontext alone, and rt_sigreturn a siginfo before it. r0 is 32 bytes into the ucontext.
	arch.ARM: {
		{compile("77 70 a0 e3", "?? 00 ?? ef"), 32, firstRegisters(16)},
		{compile("4f f0 77 07", "00 df"), 32, firstRegisters(16)},
		{compile("77 27", "00 df"), 32, firstRegisters(16)},
		{compile("ad 70 a0 e3", "?? 00 ?? ef"), 128 + 32, firstRegisters(16)},
		{compile("4f f0 ad 07", "00 df"), 128 + 32, firstRegisters(16)},
		{compile("ad 27", "00 df"), 128 + 32, firstRegisters(16)},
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
type Sigreturn struct{ insn.Text }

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
			if reg != arch.NoReg {
				row.Regs[reg] = rule.Location{How: rule.AtCFA, Offset: frame.offset + int32(i*s.Arch.PtrSize())}
			}
		}
		return nil
	}
	return rule.ErrNotCovered
}
