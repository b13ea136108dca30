package stubs

import (
	"bytes"
	"sync/atomic"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// maxBuiltinsSize is how far after its interpreter V8's handlers are looked for. They come to 2 MB.
const maxBuiltinsSize = 4 << 20

// callsHandler is in V8's InterpreterEntryTrampoline: movzbl (%r12,%r9), %r10d; mov (%r15,%r10,8), %rcx; call *%rcx.
var callsHandler = []byte{0x47, 0x0f, 0xb6, 0x14, 0x0c, 0x4b, 0x8b, 0x0c, 0xd7, 0xff, 0xd1}

// BytecodeHandlers knows V8's handlers of bytecodes on x86-64, in a binary with no symbols. They
// never return: each jumps to the next through a table in r15, with the return address on top of the stack.
type BytecodeHandlers struct {
	insn.Text
	interpreter atomic.Uint64 // where callsHandler is, once found
}

// Row implements rule.Source.
func (h *BytecodeHandlers) Row(at rule.Place, row *rule.Row) error {
	if h.Arch != arch.AMD64 || at.InCall || !h.dispatches(at.Addr) || !h.followsInterpreter(at.Addr) {
		return rule.ErrNotCovered
	}
	row.SetEntry(h.Arch)
	row.ForgetOthers(h.Arch)
	return nil
}

// dispatches reports whether start leads, with the stack as it is, to a jump to another handler.
func (h *BytecodeHandlers) dispatches(start addr.File) bool {
	_, end := h.Search(start, func(a addr.File, in insn.Instruction, f insn.Form) insn.Verdict {
		if in.Flow == insn.JumpIndirect && f.ModRM == 0xe1 && f.REX == 0 && h.loadsHandlerBefore(a) { // jmp *%rcx
			return insn.Found
		}
		return keepsStack(in, f)
	})
	return end == insn.Found
}

func (h *BytecodeHandlers) loadsHandlerBefore(a addr.File) bool {
	const maxDistance = 32
	b := h.BytesAt(a - maxDistance)
	for i := 0; i+4 <= min(len(b), maxDistance); i++ {
		if b[i]&^2 == 0x49 && b[i+1] == 0x8b && b[i+2] == 0x0c && b[i+3]&0xc7 == 0xc7 { // mov (%r15,%any,8), %rcx
			return true
		}
	}
	return false
}

func (h *BytecodeHandlers) followsInterpreter(a addr.File) bool {
	if h.interpreter.Load() == 0 {
		reach := addr.File(maxBuiltinsSize)
		for len(h.BytesAt(a-reach)) < int(reach) {
			reach /= 2
		}
		i := bytes.Index(h.BytesAt(a - reach)[:reach], callsHandler)
		if i < 0 {
			return false
		}
		h.interpreter.Store(uint64(a-reach) + uint64(i))
	}
	return uint64(a)-h.interpreter.Load() <= maxBuiltinsSize
}
