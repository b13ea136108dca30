package compact

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// frame is the state before an instruction. Apple's DWARF is wrong in epilogues, so the truth comes
// from running llvm-objdump's text forwards from each function's entry. Offsets count from the CFA.
type frame struct {
	arch     arch.Arch
	pointers map[arch.Reg]int // registers that point into the frame
	slots    map[int]arch.Reg // which of the caller's registers is stored where
	changed  map[arch.Reg]bool
}

var keptRegisters = map[string]arch.Reg{
	"%rbx": 3, "%ebx": 3, "%rbp": 6, "%ebp": 6, "%rsp": 7, "%r12": 12, "%r13": 13, "%r14": 14, "%r15": 15,
	"%r12d": 12, "%r13d": 13, "%r14d": 14, "%r15d": 15, "sp": 31,
}

func init() {
	for n := range arch.Reg(12) {
		keptRegisters[fmt.Sprint("x", 19+n)], keptRegisters[fmt.Sprint("w", 19+n)] = 19+n, 19+n
	}
}

func (in *instruction) isCall() bool { return in.op == "callq" || in.op == "bl" || in.op == "blr" }

func neverReturns(call, next *instruction) bool {
	return call.isCall() && (strings.Contains(call.args, "never_returns") || next != nil && strings.HasPrefix(next.op, "nop"))
}

var (
	branchTarget = regexp.MustCompile(`0x(\w+) <[^>]*\+0x`)
	branch       = regexp.MustCompile(`^(j.*|b|b\..*|[ct]bn?z)$`)
	stops        = regexp.MustCompile(`^(jmpq?|retq?|ud2|b|br|brk)$`)
	operand      = regexp.MustCompile(`[%\w-]+`)
)

// trueFrames follows direct branches only, so it misses the cases of a switch and handlers of exceptions.
func trueFrames(a arch.Arch, listing map[addr.File]*instruction) map[addr.File]frame {
	frames := map[addr.File]frame{}
	var run func(at addr.File, function string, f frame)
	run = func(at addr.File, function string, f frame) {
		in := listing[at]
		if _, seen := frames[at]; seen || in == nil || in.function != function {
			return
		}
		frames[at] = f
		f = frame{a, maps.Clone(f.pointers), maps.Clone(f.slots), maps.Clone(f.changed)}
		if a == arch.ARM64 {
			f.runARM64(in)
		} else {
			f.runX86(in)
		}
		if m := branchTarget.FindStringSubmatch(in.args); m != nil && branch.MatchString(in.op) {
			run(addr.File(hex(m[1])), function, f)
		}
		if !stops.MatchString(in.op) && !neverReturns(in, listing[in.next]) {
			run(in.next, function, f)
		}
	}
	starts := map[string]addr.File{}
	for at, in := range listing {
		if start, ok := starts[in.function]; !ok || at < start {
			starts[in.function] = at
		}
	}
	for function, start := range starts {
		f := frame{a, map[arch.Reg]int{a.SP(): 0}, map[int]arch.Reg{}, map[arch.Reg]bool{}}
		if a == arch.AMD64 {
			f.pointers[a.SP()], f.slots[-8], f.changed[16] = -8, 16, true
		}
		run(start, function, f)
	}
	return frames
}

// set gives a register the value of another plus n.
func (f *frame) set(to, from string, n int) {
	reg, kept := keptRegisters[to]
	if !kept {
		return
	}
	at, known := f.pointers[keptRegisters[from]]
	if f.pointers[reg], f.changed[reg] = at+n, true; !known {
		delete(f.pointers, reg)
	}
}

func (f *frame) store(name, base string, n int) {
	reg, kept := keptRegisters[name]
	if at, known := f.pointers[keptRegisters[base]]; kept && known && !f.changed[reg] {
		f.slots[at+n] = reg
	}
}

func (f *frame) load(name, base string, n int) {
	at, known := f.pointers[keptRegisters[base]]
	if f.set(name, "", 0); known && f.slots[at+n] == keptRegisters[name] {
		delete(f.changed, keptRegisters[name])
	}
}

func (f *frame) runX86(in *instruction) {
	args := append(operand.FindAllString(in.args, -1), "", "")
	last := in.args[strings.LastIndex(in.args, " ")+1:]
	n, err := strconv.Atoi(args[0])
	switch hasNumber := err == nil; {
	case in.op == "pushq":
		f.set("%rsp", "%rsp", -8)
		f.store(last, "%rsp", 0)
	case in.op == "popq":
		f.load(last, "%rsp", 0)
		f.set("%rsp", "%rsp", 8)
	case in.op == "addq" && hasNumber, in.op == "leaq" && hasNumber && args[2] == last:
		f.set(last, args[1], n)
	case in.op == "subq" && hasNumber:
		f.set(last, last, -n)
	case in.op == "movq" && in.args == args[0]+", "+last:
		f.set(last, args[0], 0)
	case !strings.HasPrefix(in.op, "cmp") && !strings.HasPrefix(in.op, "test"):
		f.set(last, "", 0)
	}
}

func (f *frame) runARM64(in *instruction) {
	args := append(operand.FindAllString(in.args, -1), "", "", "", "")
	number := func(i int) int { n, _ := strconv.Atoi(args[i]); return n }
	switch in.op {
	case "stp", "ldp", "str", "ldr", "stur", "ldur":
		count, move := 1, f.store
		if in.op[2] == 'p' {
			count = 2
		}
		if in.op[0] == 'l' {
			move = f.load
		}
		base, offset, after := args[count], number(count+1), strings.Contains(in.args, "], #")
		for i := range count {
			if after {
				move(args[i], base, 8*i)
			} else {
				move(args[i], base, offset+8*i)
			}
		}
		if after || strings.HasSuffix(in.args, "!") {
			f.set(base, base, offset)
		}
	case "add", "sub":
		if n := number(2) << number(4); !strings.Contains(in.args, ", #") || n == 0 {
			f.set(args[0], "", 0)
		} else if in.op == "add" {
			f.set(args[0], args[1], n)
		} else {
			f.set(args[0], args[1], -n)
		}
	case "mov":
		f.set(args[0], args[1], 0)
	case "bl", "blr":
		f.set("x30", "", 0)
	case "cmp", "cmn", "tst", "ccmp", "cbz", "cbnz", "tbz", "tbnz", "strb", "strh":
	default:
		f.set(args[0], "", 0)
	}
}

// contradicts says what is wrong with a row, or returns "".
func (f frame) contradicts(row *rule.Row) string {
	if at, known := f.pointers[row.CFA.Reg]; row.CFA.How != rule.InRegister || !known || at+int(row.CFA.Offset) != 0 {
		return fmt.Sprint("registers point at ", f.pointers)
	}
	sp, knowsSP := f.pointers[f.arch.SP()]
	for i, l := range row.Regs {
		reg := arch.Reg(i)
		popped := knowsSP && int(l.Offset) < sp && row.RedZone&(1<<reg) == 0 // the walk then reads it live
		switch {
		case reg == f.arch.SP():
		case l.How == rule.AtCFA && !popped:
			if f.slots[int(l.Offset)] != reg {
				return fmt.Sprint("the slots hold ", f.slots)
			}
		case (l.How == rule.Same || l.How == rule.AtCFA) && f.changed[reg]:
			return fmt.Sprintf("register %d has changed", reg)
		}
	}
	return ""
}
