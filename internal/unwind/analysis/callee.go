package analysis

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
)

const (
	maxDepth = 8
	// maxStubLength counts the instructions of a PLT entry up to its jump.
	maxStubLength = 3
	// On arm64 it takes three to load the target, and may have a landing pad and a check of its signature.
	maxA64StubLength = 6
)

type fate uint8

const (
	opaque fate = iota // its code cannot be seen; it probably returns
	returns
	neverReturns
)

// callee is what a call does to its caller.
type callee struct {
	fate fate
	pops int32 // bytes of arguments
	// leaf means that it calls nothing but other leaves, so that its caller may have no frame.
	leaf    bool
	changes uint32 // a bit for each register that a leaf does not keep
}

// fatal lists what libraries of C and C++ declare never to return.
var fatal = map[string]bool{
	"abort": true, "exit": true, "_exit": true, "_Exit": true, "quick_exit": true, "pthread_exit": true, "thrd_exit": true,
	"err": true, "errx": true, "verr": true, "verrx": true,
	"longjmp": true, "_longjmp": true, "siglongjmp": true, "__longjmp_chk": true, "__pthread_unwind_next": true,
	"__assert": true, "__assert2": true, "__assert_fail": true, "__assert_perror_fail": true,
	"__stack_chk_fail": true, "__chk_fail": true, "__fortify_fail": true, "__libc_fatal": true, "__libc_start_main": true,
	"_Unwind_Resume": true, "__cxa_throw": true, "__cxa_rethrow": true, "__cxa_bad_cast": true, "__cxa_bad_typeid": true,
	"__cxa_call_unexpected": true, "__cxa_call_terminate": true, "__cxa_throw_bad_array_new_length": true,
	"ExitProcess": true, "ExitThread": true, "RtlExitUserProcess": true, "RtlExitUserThread": true, "FreeLibraryAndExitThread": true,
	"_CxxThrowException": true, "_invalid_parameter_noinfo_noreturn": true, "_invoke_watson": true, "__assert_rtn": true,
	"_ZSt9terminatev": true, "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE": true,
}

func isFatal(name string) bool {
	return fatal[name] || strings.HasPrefix(name, "_ZSt") && (strings.Contains(name, "__throw_") || strings.Contains(name, "_assert_fail"))
}

// callee examines where a call leads.
func (z *analyzer) callee(in *instruction) callee {
	if in.System {
		return callee{fate: returns, leaf: true, changes: 1}
	}
	if in.Flow != insn.Call {
		return callee{}
	}
	c, ok := z.callees[in.Target]
	if ok || z.depth == maxDepth || z.calleeSteps > maxSteps {
		return c
	}
	z.callees[in.Target] = c // for recursion
	z.depth++
	c = z.examine(in.Target)
	z.depth--
	z.callees[in.Target] = c
	if c.fate == opaque && z.depth > 0 && z.calleeSteps > maxSteps {
		delete(z.callees, in.Target)
	}
	return c
}

func (z *analyzer) examine(start addr.File) callee {
	if z.isStub(start) {
		if z.ImportAt != nil && isFatal(z.ImportAt(start)) {
			return callee{fate: neverReturns}
		}
		return callee{}
	}
	var c callee
	found, complete := z.toExit(newMachine(z.isa, start), nil, func(m *machine, in *instruction) bool {
		if m.regs[m.sp] != initial(m.sp) {
			return false
		}
		if in.Flow == insn.Returns {
			c = callee{fate: returns, pops: in.Pops, leaf: m.callSP.base == unknown && z.callsOnlyLeaves(start)}
			for reg := range arch.Reg(arch.RegCount) {
				// Only a function as plain as a PIC thunk is sure to take this path.
				if m.regs[reg] != initial(reg) || !m.preserves(reg) && in.at-start > maxThunkSize {
					c.changes |= 1 << reg
				}
			}
		}
		return true
	})
	if !found && complete {
		c.fate = neverReturns
	}
	if !c.leaf {
		c.changes = 0
	}
	return c
}

// maxThunkSize is that of "mov (%esp), %ebx", which is all that __x86.get_pc_thunk.bx does.
const maxThunkSize = 3

func (z *analyzer) callsOnlyLeaves(start addr.File) bool {
	seen := map[addr.File]bool{}
	for pending := []addr.File{start}; len(pending) > 0; pending = pending[1:] {
		for a := pending[0]; !seen[a]; {
			seen[a] = true
			in := z.read(a)
			switch {
			case !z.spend(), in.Flow == insn.Undecoded, in.Leaves, in.IsCall() && !z.callee(&in).leaf:
				return false
			case in.Flow == insn.Jump:
				a = in.Target
			case in.Flow == insn.Branch:
				a, pending = in.end(), append(pending, in.Target)
			case in.Flow == insn.Next, in.IsCall():
				a = in.end()
			}
		}
	}
	return true
}

func (z *analyzer) isStub(a addr.File) bool {
	length := maxStubLength
	if z.linked {
		length = maxA64StubLength
	}
	for range length {
		in := z.read(a)
		if in.Flow != insn.Next {
			return in.Leaves
		}
		a = in.end()
	}
	return false
}

// callEndingAt returns the call whose return address is a.
func (z *analyzer) callEndingAt(a addr.File) instruction {
	if z.linked {
		return z.read(a - a64Size)
	}
	const directSize, systemSize = 5, 7
	if in := z.read(a - systemSize); in.System {
		return in
	}
	if in := z.read(a - directSize); in.Flow == insn.Call && in.end() == a && len(z.BytesAt(in.Target)) > 0 {
		return in
	}
	return instruction{Semantics: insn.Semantics{Instruction: insn.Instruction{Flow: insn.CallIndirect, Size: 1}}, at: a - 1}
}
