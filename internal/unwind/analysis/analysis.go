// Package analysis works out a frame's layout from its function's instructions.
//
// It owns a symbolic machine that follows the stack pointer and the saved registers, and the searches
// that run it. It needs no symbols, and refuses what it cannot show. An Analyzer is safe for
// concurrent use.
package analysis

import (
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/analysis/arm"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

const (
	// One question runs at most this many instructions of its own function, and as many again of callees.
	maxSteps = 1 << 15
	// maxRemembered bounds what is kept of callees and scans.
	maxRemembered = 1 << 16
	// Decoding is most of the work, and the places of one function share most of it.
	decodedSlots = 1 << 11
)

// Binary is the code to analyse, and what else is known of it. Its functions may be nil.
type Binary struct {
	insn.Text
	Entry addr.File
	// IsThumb tells 32-bit ARM's instruction set at an address from symbols.
	IsThumb func(addr.File) (thumb, known bool)
	// ImportAt names the function of another module that a linker's stub leads to, or returns "".
	ImportAt func(addr.File) string
	// FunctionAt returns the bounds of the unwind table's entry for an address.
	FunctionAt func(addr.File) (start addr.File, size uint64, ok bool)
}

// Analyzer reads the code of one binary.
type Analyzer interface {
	// Source gives rows for code that no table covers.
	rule.Source
	// Distance returns how far reg points above the stack pointer, if that is the same on every path to a place.
	Distance(at rule.Place, reg arch.Reg) (bytes int32, fixed bool)
}

// New returns nil for an architecture that has no Analyzer. It reads nothing yet.
func New(b Binary) Analyzer {
	switch b.Arch {
	case arch.AMD64:
		if b.System == arch.Windows {
			return &analyzer{Binary: b, isa: windowsAMD64}
		}
		return &analyzer{Binary: b, isa: amd64}
	case arch.I386:
		if b.System == arch.Windows {
			return &analyzer{Binary: b, isa: windowsI386}
		}
		return &analyzer{Binary: b, isa: i386}
	case arch.ARM:
		return &arm.Analyzer{ARMText: insn.ARMText{Text: b.Text, IsThumb: b.IsThumb}, Entry: b.Entry}
	case arch.ARM64:
		return &analyzer{Binary: b, isa: arm64}
	default:
		return nil
	}
}

// isa is an instruction set and its calling convention.
type isa struct {
	sp, fp    arch.Reg
	linked    bool // a call leaves its return address in a register
	word      int32
	preserved uint32 // a bit for each register that a callee must keep
	// calleePops means that any callee may remove its arguments, and that the stack has no alignment to show it.
	calleePops bool
}

const (
	a64LR   arch.Reg = 30
	a64SP   arch.Reg = 31
	a64Size          = 4
)

var (
	amd64 = &isa{sp: 7, fp: 6, word: 8, preserved: 1<<3 | 1<<6 | 0xf<<12} // rbx, rbp, r12 to r15
	i386  = &isa{sp: 4, fp: 5, word: 4, preserved: 1<<3 | 7<<5}           // ebx, ebp, esi, edi

	windowsAMD64 = &isa{sp: 7, fp: 6, word: 8, preserved: insn.WindowsPreserved}
	windowsI386  = &isa{sp: 4, fp: 5, word: 4, preserved: i386.preserved, calleePops: true}

	// arm64 counts the link register, with x19 to x29, among those that a function keeps: it needs it to return.
	arm64 = &isa{sp: a64SP, fp: 29, linked: true, word: 8, preserved: 0xfff << 19}
)

func (s *isa) preserves(reg arch.Reg) bool { return s.preserved&(1<<reg) != 0 }

type analyzer struct {
	Binary
	*isa

	mu        sync.Mutex
	callees   map[addr.File]callee
	scanned   map[addr.File]references
	scansNear map[addr.File]int    // by address, in units of scanReach
	stretches map[addr.File][]lead // by start
	decoded   *[decodedSlots]instruction
	// Of the question under way:
	steps, calleeSteps int
	depth              int
}

// begin starts a question. Its result ends it.
func (z *analyzer) begin() (end func()) {
	z.mu.Lock()
	z.steps, z.calleeSteps, z.depth = 0, 0, 0
	if z.decoded == nil {
		z.decoded = new([decodedSlots]instruction)
	}
	if z.callees == nil || len(z.callees)+len(z.scanned) > maxRemembered {
		z.callees, z.scanned = map[addr.File]callee{}, map[addr.File]references{}
		z.scansNear = map[addr.File]int{}
	}
	return z.mu.Unlock
}

// spend reports whether the question may run one more instruction.
func (z *analyzer) spend() bool {
	count := &z.steps
	if z.depth > 0 {
		count = &z.calleeSteps
	}
	*count++
	return *count <= maxSteps
}

func (z *analyzer) read(a addr.File) instruction {
	in := &z.decoded[a/2%decodedSlots]
	if in.at != a || in.Size == 0 {
		*in = instruction{z.Semantics(a), a}
		if in.Partial {
			in.Flow = insn.Undecoded
		} else if in.PushesPC {
			in.Flow = insn.Next
		}
	}
	return *in
}
