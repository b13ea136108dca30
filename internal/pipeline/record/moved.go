package record

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

// anonymousRegion returns the region of a mapping that has no file. It is a binary's if the program has moved that code there.
func (r *Recorder) anonymousRegion(p *Process, m *event.Map) unwind.Region {
	generated := unwind.Region{Start: m.Start, End: m.End}
	if _, opens := r.config.Loader.(loader.ProcessOpener); !opens || !jit.IsSign(m, true) {
		return generated
	}
	var source *loader.Process // a JIT maps code all the time, so it is opened only at need
	open := func() *loader.Process {
		if source == nil {
			source = r.openProcess(p, m.TID)
		}
		return source
	}
	read := func(a addr.Runtime, buf []byte) int {
		if open().Read == nil {
			return 0
		}
		return source.Read(a, buf)
	}
	if old := p.space.Find(m.Start); old != nil && old.Module != nil {
		binary, moved := old.Owner.(*space.Binary), *old
		moved.Start, moved.End = m.Start, m.End
		// A library may have been unloaded, of which no source tells, but never the program itself.
		isProgram := binary.Path == p.Executable && m.End <= old.End
		if likeness := space.Compare(&moved, read); likeness == space.Alike || likeness == space.Untold && isProgram {
			return moved
		}
		p.files, p.knowsFiles = nil, false // it may be filled by the time its protection changes
		return generated
	}
	if !p.knowsFiles {
		if p.knowsFiles = true; open().Files != nil {
			p.files = source.Files()
		}
	}
	if moved, found := r.binaries.Moved(m, p.files, read); found {
		return moved
	}
	return generated
}
