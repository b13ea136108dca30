package symbols

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/binary/object"
)

// ownCode returns how many bytes, of at most limit, surely belong to the function at start. With no code to read, that is the first.
//
// It reads on for as long as control falls through, or a branch that it has passed leads further.
func ownCode(binary *object.File, start addr.File, limit uint64) uint64 {
	if binary.Arch == arch.Unknown || binary.Arch == arch.ARM || len(binary.BytesAt(start)) == 0 {
		return min(limit, 1)
	}
	steps, entries := sweep(insn.Text{Arch: binary.Arch, BytesAt: binary.BytesAt}, start, min(limit, insn.MaxFunctionSize))
	at, furthest := start, start
	for _, step := range steps {
		if at != start && entries[at] == called {
			break
		}
		// Either may be a tail call, and a jump often is.
		target := entries[step.Target]
		if step.Flow == insn.Branch && target == afterExit || (step.Flow == insn.Branch || step.Flow == insn.Jump) && target == fallenInto {
			furthest = max(furthest, step.Target)
		}
		if at += step.Size; !runsOn(step) && at > furthest {
			break
		}
	}
	return min(limit, max(uint64(at-start), 1))
}

// approach is what the code around an instruction says of whether a function starts there.
type approach uint8

const (
	fallenInto   approach = iota + 1 // none does
	afterExit                        // one may: it follows a return, a jump, or a call, which need not return
	afterPadding                     // one is likely to
	called                           // one does
)

// sweep decodes instructions in a row.
func sweep(text insn.Text, start addr.File, size uint64) (steps []insn.Step, entries map[addr.File]approach) {
	entries = map[addr.File]approach{}
	next, live := called, true
	for at := start; uint64(at-start) < size; {
		step := text.Decode(at, 0)
		if step.Flow == insn.Undecoded || step.Size == 0 {
			break
		}
		entries[at] = max(entries[at], next)
		if step.Flow == insn.Call && step.Target != at+step.Size {
			entries[step.Target] = called
		}
		switch {
		case !live && (step.IsNop || step.Flow == insn.Traps):
			next = afterPadding
		case runsOn(step) && !step.IsCall():
			next, live = fallenInto, true
		default:
			next, live = afterExit, false
		}
		steps, at = append(steps, step), at+step.Size
	}
	return steps, entries
}

func runsOn(step insn.Step) bool {
	return step.Flow == insn.Next || step.Flow == insn.Branch || step.IsCall()
}
