package steptest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// effect is what an instruction can do to the true stack.
type effect uint8

const (
	none      effect = iota
	calls            // adds a caller
	resumes          // may go back to a caller: a return, sigreturn, or the jump that ends longjmp
	mayReturn        // goes back to the innermost caller, if that is where it lands: ARM has many ways to
)

// effects decodes the instruction at the start of code. It shares nothing with the unwinder's own decoding.
var effects = map[arch.Arch]func(code []byte, regs *arch.Regs) (e effect, size int){
	arch.ARM:   armEffect,
	arch.ARM64: arm64Effect,
	arch.AMD64: amd64Effect,
	arch.I386:  i386Effect,
}

func amd64Effect(code []byte, regs *arch.Regs) (effect, int) {
	const rtSigreturn = 15
	if rax, _ := regs.Get(0); rax == rtSigreturn && bytes.HasPrefix(code, []byte{0x0f, 0x05}) {
		return resumes, 2
	}
	return x86Effect(code, 64)
}

func i386Effect(code []byte, regs *arch.Regs) (effect, int) {
	const sigreturn, rtSigreturn = 119, 173
	if eax, _ := regs.Get(0); (eax == sigreturn || eax == rtSigreturn) && bytes.HasPrefix(code, []byte{0xcd, 0x80}) {
		return resumes, 2
	}
	return x86Effect(code, 32)
}

func x86Effect(code []byte, bits int) (effect, int) {
	in, _ := x86asm.Decode(code, bits) // what it does not know is no branch
	_, direct := in.Args[0].(x86asm.Rel)
	switch {
	case in.Op == x86asm.CALL && in.Args[0] != x86asm.Rel(0): // that one only pushes its address
		return calls, in.Len
	case in.Op == x86asm.RET, in.Op == x86asm.JMP && !direct:
		return resumes, in.Len
	}
	return none, in.Len
}

// caller is a frame that waits: where it goes on, and with which stack pointer.
type caller struct{ pc, sp addr.Runtime }

type thread struct {
	pc, sp  addr.Runtime
	effect  effect // of the instruction at pc
	size    int
	callers []caller // outermost first
}

// follow brings a thread's true stack up to date.
func (c *checker) follow(stop *Stop) (*thread, error) {
	decode := effects[c.arch]
	if decode == nil {
		return nil, fmt.Errorf("cannot tell calls from returns on %v", c.arch)
	}
	value, _ := stop.Regs.Get(c.arch.SP())
	sp := addr.Runtime(value)
	pc := stop.Regs.PC &^ c.thumbBit()
	t := c.threads[stop.Thread]
	switch {
	case t == nil:
		t = c.newThread(sp)
		c.threads[stop.Thread] = t
	case stop.Signalled:
		c.result.Signals++
		t.callers = append(t.callers, caller{t.pc, t.sp}, c.trampoline(&stop.Regs, sp))
	case pc == t.pc && sp == t.sp: // a repeated or restarted instruction
	case t.effect == calls:
		t.callers = append(t.callers, caller{t.pc + addr.Runtime(t.size), t.sp})
	case t.effect == mayReturn:
		if n := len(t.callers) - 1; n >= 0 && t.callers[n] == (caller{pc, sp}) {
			t.callers = t.callers[:n]
		} else if n >= 0 && t.callers[n].sp < sp && pc != t.pc+addr.Runtime(t.size) { // the jump that ends longjmp or a throw
			t.resume(sp)
		}
	case t.effect == resumes:
		t.resume(sp)
	}
	var code [16]byte
	t.pc, t.sp = pc, sp
	t.effect, t.size = decode(code[:c.stepper.Read(t.pc, code[:])], &stop.Regs)
	if stop.Skips {
		t.effect = none
	}
	return t, nil
}

// resume drops the callers that are over. A frame is back in charge once the stack pointer is its own again.
func (t *thread) resume(sp addr.Runtime) {
	for len(t.callers) > 0 && t.callers[len(t.callers)-1].sp <= sp {
		t.callers = t.callers[:len(t.callers)-1]
	}
}

func (c *checker) thumbBit() addr.Runtime {
	if c.arch == arch.ARM {
		return 1
	}
	return 0
}

// newThread has no callers, unless it runs on its creator's stack, as after vfork.
func (c *checker) newThread(sp addr.Runtime) *thread {
	c.result.Threads++
	for _, creator := range c.threads {
		if creator.sp == sp {
			return &thread{callers: slices.Clone(creator.callers)}
		}
	}
	return &thread{}
}

// trampoline is where a handler that has just been entered will return to.
func (c *checker) trampoline(regs *arch.Regs, sp addr.Runtime) caller {
	if lr, ok := regs.Get(c.arch.LR()); ok {
		return caller{addr.Runtime(lr) &^ c.thumbBit(), sp}
	}
	var word [8]byte
	size := c.stepper.Read(sp, word[:c.arch.PtrSize()])
	return caller{addr.Runtime(binary.LittleEndian.Uint64(word[:])), sp + addr.Runtime(size)}
}

// truth lists the thread's frames, innermost first.
func (t *thread) truth() []addr.Runtime {
	stack := []addr.Runtime{t.pc}
	for _, c := range slices.Backward(t.callers) {
		stack = append(stack, c.pc)
	}
	return stack
}
