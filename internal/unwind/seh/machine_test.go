package seh_test

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	entrySP       = 0x7000_0008
	returnAddress = 0xca11e4
	garbage       = 0x1230 // fit to be the size of an alloca
)

var (
	amd64Names = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15")
	preserved  = map[arch.Arch][]arch.Reg{arch.AMD64: {3, 4, 5, 6, 12, 13, 14, 15}, arch.ARM64: {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29}}
	onlyReads  = regexp.MustCompile(`^(st|cmp|cmn|ccm|tst|cb|tb|b)`)
	operand    = regexp.MustCompile(`[%$#]?-?[\w.]+`)
)

// machine runs instructions as LLVM prints them, with real numbers. So the caller's registers are known by construction.
type machine struct {
	arch     arch.Arch
	regs     [arch.RegCount]uint64
	memory   map[uint64]uint64
	callerSP uint64
}

func callersValue(reg arch.Reg) uint64 { return 0xaaaa0000 + 0x100*uint64(reg) }

func justCalled(a arch.Arch) machine {
	m := machine{arch: a, memory: map[uint64]uint64{}, callerSP: entrySP + 8}
	for reg := range arch.Reg(arch.RegCount) {
		m.regs[reg] = garbage
	}
	for _, reg := range preserved[a] {
		m.regs[reg] = callersValue(reg)
	}
	if a == arch.ARM64 {
		m.regs[a.SP()], m.regs[a.LR()] = m.callerSP, returnAddress
	} else {
		m.regs[a.SP()], m.memory[entrySP] = entrySP, returnAddress
	}
	return m
}

func (m machine) fork() machine {
	m.memory = maps.Clone(m.memory)
	return m
}

func (m *machine) Uint(a addr.Runtime, _ int) (uint64, bool) {
	v, ok := m.memory[uint64(a)]
	return v, ok
}

// reg returns nil for any other operand. The 32-bit half of a register counts as the whole.
func (m *machine) reg(name string) *uint64 {
	name = strings.TrimPrefix(name, "%")
	if m.arch == arch.ARM64 {
		if alias, ok := map[string]string{"sp": "x31", "fp": "x29", "lr": "x30"}[name]; ok {
			name = alias
		}
		if n, err := strconv.Atoi(name[min(1, len(name)):]); err == nil && n < arch.RegCount && strings.ContainsAny(name[:1], "xw") {
			return &m.regs[n]
		}
		return nil
	}
	for i, whole := range amd64Names {
		if name == whole || name == whole+"d" || name == "e"+whole[1:] {
			return &m.regs[i]
		}
	}
	return nil
}

func (m *machine) get(text string) uint64 {
	if r := m.reg(text); r != nil {
		return *r
	}
	if n, err := strconv.ParseInt(strings.TrimLeft(text, "$#"), 0, 64); err == nil {
		return uint64(n)
	}
	return garbage
}

func (m *machine) set(name string, v uint64) {
	if r := m.reg(name); r != nil {
		*r = v
	}
}

func (m *machine) load(a uint64) uint64 {
	if v, ok := m.memory[a]; ok {
		return v
	}
	return garbage
}

func (m *machine) run(instruction string) {
	op, args, _ := strings.Cut(strings.Join(strings.Fields(instruction), " "), " ")
	if m.arch == arch.ARM64 {
		m.runARM64(op, args)
	} else {
		m.runAMD64(op, strings.Split(args, ", "))
	}
}

func (m *machine) runAMD64(op string, args []string) {
	from, to, sp := args[0], args[len(args)-1], &m.regs[m.arch.SP()]
	address := func(text string) uint64 {
		offset, base, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
		return m.get("$"+map[bool]string{true: "0", false: offset}[offset == ""]) + m.get(base)
	}
	switch {
	case op == "pushq":
		*sp -= 8
		m.memory[*sp] = m.get(from)
	case op == "leave":
		*sp = m.get("rbp")
		m.runAMD64("popq", []string{"rbp"})
	case op == "popq":
		m.set(to, m.load(*sp))
		*sp += 8
	case op == "leaq":
		m.set(to, address(from))
	case op == "movq" && strings.HasSuffix(to, ")"):
		m.memory[address(to)] = m.get(from)
	case op == "movq" && strings.HasSuffix(from, ")"):
		m.set(to, m.load(address(from)))
	case op == "movq", op == "movl" && from[0] == '$':
		m.set(to, m.get(from))
	case op == "addq":
		m.set(to, m.get(to)+m.get(from))
	case op == "subq":
		m.set(to, m.get(to)-m.get(from))
	case op == "andq":
		m.set(to, m.get(to)&m.get(from))
	case !strings.HasPrefix(op, "cmp") && !strings.HasPrefix(op, "test") && !strings.HasPrefix(op, "call"):
		m.set(to, garbage)
	}
}

func (m *machine) runARM64(op, text string) {
	args := operand.FindAllString(text, -1)
	switch op {
	case "stp", "ldp", "str", "ldr":
		regs, place, _ := strings.Cut(text, "[")
		inner, after, _ := strings.Cut(place, "]")
		parts := append(operand.FindAllString(inner, -1), "0", "0")
		at := m.get(parts[0]) + m.get(parts[1])
		if after == "!" {
			m.set(parts[0], at)
		} else if after != "" {
			m.set(parts[0], at+m.get(operand.FindString(after)))
		}
		for i, reg := range operand.FindAllString(regs, -1) {
			if op[0] == 'l' {
				m.set(reg, m.load(at+8*uint64(i)))
			} else if m.reg(reg) != nil && reg[0] != 'w' {
				m.memory[at+8*uint64(i)] = m.get(reg)
			}
		}
	case "add", "sub", "and":
		if len(args) == 2 { // llvm-readobj leaves the source out
			args = []string{args[0], args[0], args[1]}
		}
		n := m.get(args[2])
		if len(args) == 5 {
			n <<= m.get(args[4]) & 63
		}
		m.set(args[0], map[string]uint64{"add": m.get(args[1]) + n, "sub": m.get(args[1]) - n, "and": m.get(args[1]) & n}[op])
	case "mov":
		m.set(args[0], m.get(args[1]))
	case "bl", "blr":
		m.set("lr", garbage)
	default:
		if len(args) > 1 && !onlyReads.MatchString(op) {
			m.set(args[0], garbage)
		}
	}
}

// wrong applies a row to the machine, and says how the result differs from the caller.
func (m *machine) wrong(row *rule.Row) error {
	var regs arch.Regs
	for reg, v := range m.regs {
		regs.Set(arch.Reg(reg), v)
	}
	if err := row.Apply(m.arch, &regs, m); err != nil {
		return err
	}
	if sp, _ := regs.Get(m.arch.SP()); sp != m.callerSP || regs.PC != returnAddress {
		return fmt.Errorf("the caller is at %v with the stack pointer %#x, not at %#x with %#x", regs.PC, sp, returnAddress, m.callerSP)
	}
	for _, reg := range preserved[m.arch] {
		if v, _ := regs.Get(reg); v != callersValue(reg) {
			return fmt.Errorf("register %d is %#x", reg, v)
		}
	}
	return nil
}

func (m *machine) check(t *testing.T, table rule.Source, at rule.Place) {
	t.Helper()
	var row rule.Row
	err := table.Row(at, &row)
	if err == nil {
		err = m.wrong(&row)
	}
	if err != nil {
		t.Fatalf("%v: %s: %v", at.Addr, row.Text(m.arch), err)
	}
}
