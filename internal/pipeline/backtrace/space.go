package backtrace

import (
	"sort"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

// maxTrampolinePage is the largest page that a kernel or an emulator maps for signal handlers to return to.
const maxTrampolinePage = 64 << 10

// binaries finds the file behind a mapping.
type binaries interface {
	Region(m *event.Map) unwind.Region
}

// tracedSpace is an unwind.Space that opens a file only when a stack passes through it.
type tracedSpace struct {
	code     []event.Map // sorted and disjoint
	regions  map[int]*unwind.Region
	binaries binaries
	arch     arch.Arch
	read     func(addr.Runtime, []byte) int
	// askFiles is set if code holds whole modules, of which only their files tell the code from the data.
	askFiles bool
	// moved is space.Binaries.Moved for this process. It may be nil.
	moved func(m *event.Map) (unwind.Region, bool)
}

// Find implements unwind.Space.
func (s *tracedSpace) Find(a addr.Runtime) *unwind.Region {
	r := s.regionAt(a)
	if r == nil || s.askFiles && isData(r, a) {
		return nil
	}
	return r
}

func isData(r *unwind.Region, a addr.Runtime) bool {
	binary, inFile := r.Owner.(*space.Binary)
	if !inFile || binary.Module == nil || binary.Module.File.IsStandIn() {
		return false
	}
	file := binary.Module.File
	return !file.IsCode(file.Base + addr.File(a-r.Base))
}

func (s *tracedSpace) regionAt(a addr.Runtime) *unwind.Region {
	i := sort.Search(len(s.code), func(i int) bool { return s.code[i].End > a })
	// A caller is looked up one byte early, and a trampoline may be the first thing in its page.
	found := i < len(s.code) && (a >= s.code[i].Start || a+1 == s.code[i].Start && mayHoldTrampolines(&s.code[i]))
	if !found {
		return nil
	}
	if s.regions[i] == nil {
		r := s.binaries.Region(&s.code[i])
		isMoved := false
		if r.Owner == nil && s.moved != nil {
			var moved unwind.Region
			if moved, isMoved = s.moved(&s.code[i]); isMoved {
				r = moved
			}
		}
		if !isMoved && mayHoldTrampolines(&s.code[i]) {
			r.Base, r.Module = r.Start-smallestPage, s.codeInMemory(r)
		}
		s.regions[i] = &r
	}
	return s.regions[i]
}

// findMoved lets the space know code that was moved into anonymous memory. files are the process's mappings of files.
func (s *tracedSpace) findMoved(binaries *space.Binaries, files []event.Map) {
	s.moved = func(m *event.Map) (unwind.Region, bool) { return binaries.Moved(m, files, s.read) }
}

// Version implements unwind.Space.
func (s *tracedSpace) Version() uint64 { return 1 }

func mayHoldTrampolines(m *event.Map) bool {
	return (m.Path == "" || m.Path == "[sigpage]") && m.End-m.Start <= maxTrampolinePage
}

// codeInMemory lets the unwinder read code that no file holds. Its addresses start a page in.
func (s *tracedSpace) codeInMemory(r unwind.Region) *unwind.Module {
	code := make([]byte, r.End-r.Start)
	code = code[:s.read(r.Start, code)]
	if len(code) == 0 {
		return nil
	}
	return unwind.NewModule(unwind.Binary{Arch: s.arch, BytesAt: func(a addr.File) []byte {
		return code[min(a-smallestPage, addr.File(len(code))):]
	}})
}
