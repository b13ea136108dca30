package breakpad

import (
	"slices"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// registerNames is in the order of DWARF's numbers. The program counter comes last.
var registerNames = [...][]string{
	arch.AMD64: strings.Fields("$rax $rdx $rcx $rbx $rsi $rdi $rbp $rsp $r8 $r9 $r10 $r11 $r12 $r13 $r14 $r15 $rip"),
	arch.I386:  strings.Fields("$eax $ecx $edx $ebx $esp $ebp $esi $edi $eip"),
	arch.ARM64: append(numberedRegisters("x", 31), "sp", "pc"),
	arch.ARM:   append(numberedRegisters("r", 13), "sp", "lr", "pc"),
}

func numberedRegisters(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// registerNamed returns NoReg for any but a general register. Writers differ on the dollar sign.
func registerNamed(a arch.Arch, word []byte) arch.Reg {
	name := strings.TrimPrefix(string(word), "$")
	switch i := slices.IndexFunc(registerNames[a], func(known string) bool { return strings.EqualFold(strings.TrimPrefix(known, "$"), name) }); {
	case i >= 0:
		return arch.Reg(i)
	case name == "fp":
		return a.FP()
	case name == "lr", a == arch.ARM && name == "r14":
		return a.LR()
	case a == arch.ARM && name == "r13":
		return a.SP()
	}
	return arch.NoReg
}

// restoresAll tells a signal frame, for which the format has no mark: nothing
// else has every register in memory, the stack pointer included.
func restoresAll(a arch.Arch, row *rule.Row) bool {
	return !slices.ContainsFunc(row.Regs[:rule.PCColumn(a)], func(l rule.Location) bool { return l.How != rule.AtCFA && l.How != rule.AtExpression })
}
