package module

import (
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/gopcln"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/symbols/breakpad"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
)

var systems = map[object.Kind]arch.System{object.PE: arch.Windows, object.PDB: arch.Windows, object.MachO: arch.Apple}

// newUnwindModule hands the binary's tables to the unwinder, and reads none of them.
func (m *Module) newUnwindModule() *unwind.Module {
	b := unwindBinary(m.File)
	b.SeparateDebugFrame = m.separateDebugFrame
	b.Breakpad, b.FrameData, b.ThreadStarts = m.breakpadRules, m.frameData, threadStartsOf(m.File, m.Name())
	if m.File.IsStandIn() {
		switch sym := m.localSymbolFile().File; {
		case sym.IsFor(breakpad.Windows):
			b.System = arch.Windows
		case sym.IsFor(breakpad.Mac):
			b.System = arch.Apple
		}
	}
	return unwind.NewModule(b)
}

func (m *Module) separateDebugFrame() ([]byte, error) {
	if debug := m.unwindingDebugFile(); debug != nil && debug != m.File {
		return debug.Section(".debug_frame").Data()
	}
	return nil, nil
}

func unwindBinary(file *object.File) unwind.Binary {
	b := unwind.Binary{
		Arch:       file.Arch,
		System:     systems[file.Kind],
		Base:       file.Base,
		Entry:      file.Entry,
		BytesAt:    file.BytesAt,
		NoCode:     file.IsStandIn() || file.Kind == object.PDB,
		GoTable:    func() (*gopcln.Table, error) { return GoTable(file) },
		ImportAt:   importsOf(file),
		DebugFrame: file.Section(".debug_frame").Data,

		ExceptionTable: file.ExceptionTable(),
	}
	b.UnwindInfo, _ = file.Section("__unwind_info").Data()
	b.EHFrameHeader, _ = file.EHFrameHeader()
	if s := file.Section(".eh_frame"); s != nil {
		// If the section is damaged, the header may still lead to what the loader mapped.
		data, _ := s.Data()
		b.EHFrame = cfi.Section{Addr: s.Addr, Data: data}
	}
	if file.Arch == arch.ARM {
		b.ARMIndex.Addr, b.ARMIndex.Size = file.ARMIndex()
		b.ARMIndex.CodeEnd = file.CodeEnd()
		sets := sync.OnceValue(file.InstructionSets)
		b.IsThumb = func(a addr.File) (thumb, known bool) { return sets().IsThumb(a) }
	}
	return b
}

// importsOf reads the file's stubs when the first is asked for.
func importsOf(file *object.File) func(addr.File) string {
	names := sync.OnceValue(func() map[addr.File]string {
		names := map[addr.File]string{}
		for _, stub := range file.Stubs() {
			names[stub.Addr] = stub.Target
		}
		return names
	})
	return func(a addr.File) string { return names()[a] }
}
