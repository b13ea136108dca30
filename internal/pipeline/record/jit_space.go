package record

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
)

// jitSpace is a process's space with its generated code as of one sample.
type jitSpace struct {
	*space.Space
	process *jitProcess
	arch    arch.Arch
	when    jit.Span

	regions []unwind.Region // handed out during this walk
	page    [4096 + 16]byte // and the longest instruction
	pageAt  addr.Runtime
	pageLen int // negative if nothing has been read for this walk
}

// Find implements unwind.Space.
func (s *jitSpace) Find(a addr.Runtime) *unwind.Region {
	mapped := s.Space.Find(a)
	if mapped == nil {
		return nil
	}
	code := s.process.table.Find(a, s.when)
	if mapped.Module != nil && !isBuiltin(mapped, a, code) || mapped.Module == nil && mapped.Owner != nil && code == nil {
		return mapped
	}
	region := unwind.Region{Start: mapped.Start, End: mapped.End, Base: mapped.Base, Owner: mapped.Owner, Generated: true}
	if code != nil {
		if module := s.moduleOf(code); module != nil {
			region = unwind.Region{Start: code.Start, End: code.End, Base: code.Start, Module: module, Generated: true}
		}
	}
	s.regions = append(s.regions, region)
	return &s.regions[len(s.regions)-1]
}

// isBuiltin tells code that was generated when its runtime was built. It lies in the binary, but has no unwind table.
func isBuiltin(mapped *unwind.Region, a addr.Runtime, code *jit.Code) bool {
	binary := mapped.Owner.(*space.Binary)
	rel, _ := a.Rel(mapped.Base)
	at := rel.File(binary.Module.File.Base)
	if code == nil {
		return binary.InV8Builtins(at)
	}
	_, _, covered := mapped.Module.FunctionAt(at)
	return !covered || binary.InV8Builtins(at)
}

// moduleOf returns nil for code that is unwound by its frame pointer.
func (s *jitSpace) moduleOf(code *jit.Code) *unwind.Module {
	j, detail := s.process, code.Detail
	if code.IsPython() {
		if j.trampoline == nil { // they are all alike
			j.trampoline = unwind.NewTrampoline(s.arch, s.CodeAt(code.Start), uint64(code.End-code.Start))
		}
		if j.trampoline != nil {
			return j.trampoline
		}
	}
	if detail == nil || len(detail.EHFrame) == 0 || s.arch == arch.Unknown {
		return nil
	}
	module, ok := j.modules[detail]
	if !ok {
		module = unwind.NewGenerated(s.arch, addr.File(detail.Origin), cfi.Section{Addr: addr.File(detail.EHFrameAt), Data: detail.EHFrame})
		j.modules[detail] = module
	}
	return module
}

// CodeAt implements unwind.CodeReader.
func (s *jitSpace) CodeAt(a addr.Runtime) []byte {
	mapped := s.Space.Find(a)
	if mapped == nil {
		return nil
	}
	if rel, ok := a.Rel(mapped.Base); ok && mapped.Module != nil {
		return mapped.Module.Text().BytesAt(rel.File(mapped.Owner.(*space.Binary).Module.File.Base))
	}
	if c := s.process.table.Find(a, s.when); c != nil && c.Detail != nil && a-c.Start < addr.Runtime(len(c.Detail.Bytes)) {
		return c.Detail.Bytes[a-c.Start:]
	}
	if s.process.side.Read == nil {
		return nil
	}
	if start := a &^ 4095; s.pageLen < 0 || start != s.pageAt {
		s.pageAt, s.pageLen = start, s.process.side.Read(start, s.page[:])
	}
	return s.page[min(int(a-s.pageAt), s.pageLen):s.pageLen]
}
