package golang

import (
	"errors"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/gopcln"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// ErrLost means that no place where the caller could be passed the checks.
var ErrLost = errors.New("the stack that Go's runtime has left cannot be found")

// Thread is what one walk knows of its thread.
type Thread struct {
	Memory rule.Memory
	// StackOnly means that Memory is a copy of one stack.
	StackOnly bool
	// AtSystemStack, if set, is told of a switch whose goroutine is known without its memory.
	AtSystemStack func()

	g            uint64 // perhaps one of the thread's g structures
	lastCallback uint64 // the frame on the system stack of the last cgocallback that was passed
}

// gRegisters hold the current g in Go code. i386 has none.
var gRegisters = [...]arch.Reg{arch.AMD64: 14, arch.I386: arch.NoReg, arch.ARM64: 28, arch.ARM: 10}

// Start begins a walk from the thread's registers.
func (t *Thread) Start(a arch.Arch, regs *arch.Regs) {
	t.g, _ = regs.Get(gRegisters[a])
	t.lastCallback = 0
}

// Frame is a frame that Switches covers.
type Frame struct {
	Place rule.Place
	Bias  uint64 // from the binary's addresses to the process's
	Regs  *arch.Regs
	// Callees returns the address and stack pointer of the frame so many calls further in, from 1.
	Callees func(depth int) (a, sp addr.Runtime, ok bool)
}

// Caller is where a walk goes on. It has no other registers.
type Caller struct {
	PC, SP, LR uint64
	// InPrologue means that PC is to be looked up exactly, and that the return address is still in LR.
	InPrologue bool
	// Rest, if not empty, stands in place of the above: the return addresses of all the callers, in the binary.
	Rest []addr.File
}

// crossing is one attempt to leave a Frame. It tries the places where the function may
// keep its first stack pointer, and takes one only if the return address there
// follows a direct call of this very function. So a change in the runtime costs frames, and invents none.
type crossing struct {
	*Thread
	Frame
	code       *Code
	fn         gopcln.Func
	name       string
	word, sp   uint64
	offset     int32
	unreadable bool
	tried      uint64 // the last argument of try
	caller     Caller
}

// Leave finds a frame's caller. Its errors are ErrLost, rule.ErrOutermost and rule.ErrMemory.
func (t *Thread) Leave(code *Code, f Frame) (Caller, error) {
	c := crossing{Thread: t, Frame: f, code: code, word: uint64(code.Arch.PtrSize())}
	c.fn, _ = code.Table.FuncAt(f.Place.Addr)
	c.name = c.fn.Name()
	c.sp, _ = f.Regs.Get(code.Arch.SP())
	if c.offset, _ = c.fn.SPOffset(f.Place.Addr); c.offset != 0 && code.Arch.LR() != arch.NoReg {
		c.offset = c.fn.FirstSPOffset() // later ones are on the other stack
	}
	var found, isRoot bool
	switch c.name {
	case "runtime.mcall", "runtime.clone", "runtime.gogo", "gogo": // no goroutine waits for these to return
		found, isRoot = !f.Place.InCall && c.try(c.sp), true
	case "runtime.systemstack":
		found = c.leaveSystemstack()
	case "runtime.morestack":
		isRoot = c.isPreempted()
		found = !isRoot && c.leaveMorestack()
	case "runtime.asmcgocall":
		found = c.leaveCgoCall()
	case "runtime.cgocallback":
		if found = c.try(c.sp) || c.word == 8 && c.tryRegister() || f.Place.InCall && c.leaveCallback(); found {
			c.lastCallback = c.tried
		}
	default: // calls of the vDSO and of C, for the most part
		found = c.tryRegister() || !c.unreadable && c.try(c.sp)
	}
	switch {
	case found:
		return c.caller, nil
	case isRoot:
		return Caller{}, rule.ErrOutermost
	case c.unreadable:
		return Caller{}, rule.ErrMemory
	}
	return Caller{}, ErrLost
}

// read returns the word so many words after base, or 0.
func (c *crossing) read(base, index uint64) uint64 {
	v, ok := c.Memory.Uint(addr.Runtime(base+index*c.word), int(c.word))
	c.unreadable = c.unreadable || !ok
	return v
}

// try supposes that the function's own frame is at sp.
func (c *crossing) try(sp uint64) bool {
	c.tried, c.caller = sp, Caller{SP: sp + uint64(c.offset)}
	switch lr := c.code.Arch.LR(); {
	case lr == arch.NoReg:
		c.caller.PC = c.read(c.caller.SP, 0)
		c.caller.SP += c.word
	case c.offset == 0:
		c.caller.PC, _ = c.Regs.Get(lr)
	default:
		c.caller.PC = c.read(sp, 0)
	}
	return c.returnsTo(c.caller.PC)
}

func (c *crossing) returnsTo(ra uint64) bool {
	// Windows' system calls go through a pointer, which asmcgocall or its helper is handed.
	if strings.HasSuffix(c.name, ".asmstdcall") && strings.HasPrefix(c.code.nameAt(addr.File(ra-c.Bias-1)), "runtime.asmcgocall") {
		return true
	}
	callee := c.code.calledBefore(addr.File(ra - c.Bias))
	return callee != "" && (callee == c.name || callee == "runtime."+c.name || callee == c.name+"_noctxt")
}

// tryRegister uses the frame pointer or, on 32-bit machines, the register that keeps the stack pointer during a call of the vDSO.
func (c *crossing) tryRegister() bool {
	reg, distance := c.code.Arch.FP(), uint64(0)
	switch c.code.Arch {
	case arch.AMD64:
		distance = 8 - uint64(c.offset)
	case arch.ARM64:
		distance = 8
	case arch.ARM:
		reg = 4
	}
	base, known := c.Regs.Get(reg)
	return known && base != 0 && c.offset > 0 && c.try(base+distance)
}

// tryUnswitched is for a function whose stack pointer may still, or again, be its own.
func (c *crossing) tryUnswitched() bool {
	if c.Place.InCall && c.callee(1) != "gosave_systemstack_switch" {
		return false
	}
	if _, hasFP := c.Regs.Get(c.code.Arch.FP()); hasFP && c.offset > 0 && c.word == 8 {
		return c.tryRegister() // which holds on both stacks
	}
	return c.try(c.sp)
}

func (c *crossing) callee(depth int) string {
	a, _, _ := c.Callees(depth)
	return c.code.nameAt(addr.File(uint64(a) - c.Bias))
}

// isCutOff reports whether the frame is on the system stack, and that stack is all there is to read.
func (c *crossing) isCutOff() bool {
	cutOff := c.StackOnly && c.Place.InCall && c.callee(1) != "gosave_systemstack_switch"
	c.unreadable = c.unreadable || cutOff
	return cutOff
}

func (c *crossing) leaveSystemstack() bool {
	var known []addr.File
	if c.Place.InCall && strings.HasPrefix(c.callee(1), markWorker+".func") {
		known = c.code.markWorkerCallers()
	}
	if known != nil && c.AtSystemStack != nil {
		c.AtSystemStack()
	}
	if !c.isCutOff() && (c.tryUnswitched() || c.Place.InCall && c.trySwitched()) {
		return true
	}
	c.caller = Caller{Rest: known}
	return known != nil
}

// trySwitched looks for the frame that systemstack has left on the goroutine's stack.
func (c *crossing) trySwitched() bool {
	return c.word == 8 && c.tryRegister() || c.withGoroutine(func(g uint64) bool {
		pc := addr.File(c.read(g, gSchedPC) - c.Bias)
		return c.code.nameAt(pc) == "runtime.systemstack_switch" && c.try(c.read(g, gSchedSP))
	})
}

// isPreempted reports whether morestack has entered the scheduler, which lets go of the goroutine as it does under mcall.
func (c *crossing) isPreempted() bool {
	const toScheduler = 4 // newstack, gopreempt_m, goschedImpl, schedule
	for depth := 1; depth <= toScheduler; depth++ {
		switch c.callee(depth) {
		case "runtime.gopreempt_m", "runtime.goschedImpl", "runtime.preemptPark", "runtime.schedule":
			return true
		}
	}
	return false
}

// leaveMorestack leads to the function whose prologue has asked for more stack. While
// the stack is moved, g.sched points at the old one until the new one is filled.
func (c *crossing) leaveMorestack() bool {
	if !c.Place.InCall {
		return c.code.Arch.LR() == arch.NoReg && c.try(c.sp)
	}
	return !c.isCutOff() && c.withGoroutine(func(g uint64) bool {
		c.caller = Caller{PC: c.read(g, gSchedPC), SP: c.read(g, gSchedSP)}
		if !c.returnsTo(c.caller.PC) || !c.onStackOf(g, c.caller.SP) {
			return false
		}
		if c.code.Arch.LR() != arch.NoReg {
			c.caller.LR, c.caller.InPrologue = c.savedLR(g), true
		}
		return true
	})
}

// maxCgoFrame bounds the bytes that asmcgocall sets aside for a call.
const maxCgoFrame = 128

// cgoSlots says in which words of the system stack asmcgocall keeps the goroutine and the depth
// of its stack. With no goroutine, the second holds the stack pointer itself.
var cgoSlots = [...][]struct{ g, depth uint64 }{
	arch.AMD64: {{1, 0}, {6, 5}}, // the second in older releases, such as 1.19
	arch.I386:  {{2, 1}},
	arch.ARM64: {{0, 1}},
	arch.ARM:   {{5, 4}},
}

func (c *crossing) leaveCgoCall() bool {
	if c.tryUnswitched() {
		return true
	}
	if !c.Place.InCall { // the slots may be those of an earlier call
		return false
	}
	for _, slots := range cgoSlots[c.code.Arch] {
		g, depth := c.read(c.sp, slots.g), c.read(c.sp, slots.depth)
		if g != 0 {
			if top := c.read(g, gStackHi); c.onStackOf(g, top-depth) && c.try(top-depth) {
				c.g = g
				return true
			}
		}
		// Without a goroutine it stays on one stack, and i386 leaves the first slot alone.
		if depth > c.sp && depth-c.sp <= maxCgoFrame && c.try(depth) {
			return true
		}
	}
	return false
}

// outerCallbackSlots says in which word of its frame on the system stack cgocallback keeps the earlier g0.sched.sp.
var outerCallbackSlots = [...]uint64{arch.AMD64: 0, arch.I386: 0, arch.ARM64: 2, arch.ARM: 1}

// leaveCallback goes from cgocallback's frame on the goroutine's stack to its twin on the system stack.
func (c *crossing) leaveCallback() bool {
	if c.StackOnly {
		c.unreadable = true
		return false
	}
	_, g0, ok := c.findThread()
	if !ok {
		return false
	}
	sp := c.read(g0, gSchedSP)
	if sp <= c.lastCallback {
		sp = c.read(c.lastCallback, outerCallbackSlots[c.code.Arch])
	}
	return c.try(sp)
}
