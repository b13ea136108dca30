package unwind

import (
	"errors"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/gopcln"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/analysis"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
	"github.com/skink-profiler/skink/internal/unwind/ehabi"
	"github.com/skink-profiler/skink/internal/unwind/golang"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/stubs"
)

// Binary is what a Module is made from. Any part but Arch and BytesAt may be missing.
type Binary struct {
	Arch   arch.Arch
	System arch.System
	Base   addr.File // what relative addresses count from
	Entry  addr.File
	// BytesAt returns what is loaded at an address, up to the end of its segment.
	BytesAt func(addr.File) []byte
	NoCode  bool // only a symbol file or a PDB stands for the binary

	EHFrameHeader addr.File
	EHFrame       cfi.Section // found through the header if empty
	// DebugFrame and SeparateDebugFrame return .debug_frame of the binary and of its debug file.
	// Each is called at most once, when the sources before it miss an address.
	DebugFrame, SeparateDebugFrame func() ([]byte, error)
	// ImportAt names the function of another module that a linker's stub leads to, or returns "".
	ImportAt func(addr.File) string
	// GoTable returns the table of the binary's Go code, or nil. It is called at most once.
	GoTable func() (*gopcln.Table, error)
	// Breakpad returns the rules of a symbol file, or nil. It is called at most once.
	Breakpad func() rule.Table

	ExceptionTable []byte // .pdata
	UnwindInfo     []byte // __unwind_info
	// FrameData returns the records of 32-bit Windows code, or nil. It is called at most once.
	FrameData func() rule.Table
	// ThreadStarts returns the functions in which Windows or macOS starts a thread. It is called at most once.
	ThreadStarts func() []stubs.Span

	ARMIndex ehabi.Index
	// IsThumb tells 32-bit ARM's instruction set at an address from symbols.
	IsThumb func(addr.File) (thumb, known bool)
}

// Module is one binary's sources of unwind rules. Making one costs nothing that
// grows with the binary's size. It is safe for concurrent use.
type Module struct {
	base     addr.File
	text     insn.Text
	noCode   bool
	frames   analysis.Analyzer // nil if the architecture has none
	goCode   func() (*golang.Code, error)
	importAt func(addr.File) string
	sources  []source // the most trusted first
}

type source struct {
	name   string
	method Method
	// open returns nil if the binary has no such source.
	open func() (rule.Source, error)
}

// NewModule lists a binary's sources of rules, and reads none of them yet.
func NewModule(b Binary) *Module {
	m := &Module{base: b.Base, noCode: b.NoCode, importAt: b.ImportAt, text: insn.Text{Arch: b.Arch, System: b.System, BytesAt: b.BytesAt}}
	m.frames = analysis.New(analysis.Binary{Text: m.text, Entry: b.Entry, IsThumb: b.IsThumb, ImportAt: b.ImportAt, FunctionAt: m.FunctionAt})
	m.goCode = b.lazyGoCode()
	symbolFile := lazyTable(b.Breakpad)
	m.sources = []source{
		// Before the tables: a handler returns to a trampoline that no call precedes.
		{"signal trampoline", SignalContext, m.on(arch.Linux, stubs.Sigreturn{Text: m.text})},
		{"start of a context", SignalContext, m.on(arch.Linux, stubs.ContextStart{Text: m.text})},
		{"exception dispatcher", SignalContext, m.on(arch.Windows, stubs.Dispatcher{Text: m.text})},
		{"start of a thread", Stub, m.threadStarts(b)},
		{"musl's clone", Stub, m.on(arch.Linux, stubs.MuslClone{Text: m.text})},
		{"PIC thunk", Stub, m.on(arch.Linux, stubs.Thunk{Text: m.text})},
		{"Go stack switch", GoSwitch, m.goSource(GoSwitch)},
		{"Go wrapper", GoWrapper, m.goSource(GoWrapper)},
		{"Go pcln table", GoTable, m.goSource(GoTable)},
		{"erratum of glibc", Stub, m.on(arch.Linux, stubs.ARM64Errata{Text: m.text, Entry: b.Entry, Analysis: m.frames})},
		{".pdata", PData, ready(m.pdata(b))},
		{"__unwind_info", CompactUnwind, m.compactUnwind(b)},
		{".eh_frame", EHFrame, sync.OnceValues(b.openEHFrame)},
		{".debug_frame", DebugFrame, lazyDebugFrame(b.Arch, b.DebugFrame)},
		{"known stub", Stub, m.on(arch.Linux, stubs.Stubs{Text: m.text})},
		{"entry point", Stub, m.on(arch.Linux, stubs.EntryPoint{Text: m.text, Addr: b.Entry})},
		{".debug_frame of the debug file", DebugFrame, lazyDebugFrame(b.Arch, b.SeparateDebugFrame)},
		{".ARM.exidx", EHABI, ready(b.armIndex())},
		{"frame data", FrameData, lazyTable(b.FrameData)},
		{"STACK CFI", Breakpad, symbolFile},
		{"code analysis", CodeAnalysis, ready(newAnalysis(m.text, m.frames))},
		// After analysis, since assembly code such as MinGW's stack probe breaks the rule.
		{"leaf function", Leaf, m.leaves(b, symbolFile)},
	}
	return m
}

func ready(s rule.Source) func() (rule.Source, error) {
	return func() (rule.Source, error) { return s, nil }
}

func (b Binary) openEHFrame() (rule.Source, error) {
	if len(b.UnwindInfo) > 0 {
		return nil, nil // that table leads to the entries, and knows that they describe no epilogues
	}
	var header cfi.Header
	var err error
	if b.EHFrameHeader != 0 {
		header, err = cfi.ParseHeader(b.Arch, cfi.Section{Addr: b.EHFrameHeader, Data: b.BytesAt(b.EHFrameHeader)})
	}
	frames := b.EHFrame
	if len(frames.Data) == 0 && header.Frames != 0 {
		frames = cfi.Section{Addr: header.Frames, Data: b.BytesAt(header.Frames)}
	}
	if len(frames.Data) == 0 {
		return nil, err
	}
	return cfi.NewEHFrame(b.Arch, frames, header), nil
}

func lazyTable(open func() rule.Table) func() (rule.Source, error) {
	if open == nil {
		return ready(nil)
	}
	return sync.OnceValues(func() (rule.Source, error) { return open(), nil })
}

func lazyDebugFrame(a arch.Arch, read func() ([]byte, error)) func() (rule.Source, error) {
	if read == nil {
		return ready(nil)
	}
	return sync.OnceValues(func() (rule.Source, error) {
		data, err := read()
		if len(data) == 0 {
			return nil, err
		}
		return cfi.NewDebugFrame(a, data), nil
	})
}

// firstRow asks each source in turn. A corrupt one passes, like one that does not cover the place.
//
// The row may lack the registers that a short rule does not need, unless allRegisters is set.
func (m *Module) firstRow(at rule.Place, row *rule.Row, allRegisters bool) (Method, bool) {
	for _, s := range m.sources {
		rows, _ := s.open()
		if a, ok := rows.(*codeAnalysis); ok && !allRegisters && a.glance(at, row) {
			return s.method, true
		}
		if rows != nil && rows.Row(at, row) == nil && m.holds(s.method, at, row) {
			if s.method == PData && row.Regs[m.text.Arch.SP()].How != rule.Same { // the frame of an exception
				return SignalContext, true
			}
			return s.method, true
		}
	}
	return 0, false
}

// FunctionAt returns the bounds of the function at a, as the unwind tables give them.
func (m *Module) FunctionAt(a addr.File) (start addr.File, size uint64, ok bool) {
	for _, s := range m.sources {
		rows, _ := s.open()
		if table, isTable := rows.(rule.Table); isTable {
			if start, size, ok = table.FunctionAt(a); ok {
				return start, size, true
			}
		}
	}
	return 0, 0, false
}

// TableInfo describes one unwind table.
type TableInfo struct {
	Name string
	rule.Coverage
	Err error // why some or all of it cannot be read
}

// Tables reads through every table that the binary has.
func (m *Module) Tables() []TableInfo {
	var infos []TableInfo
	for _, s := range m.sources {
		rows, err := s.open()
		info := TableInfo{Name: s.name, Err: err}
		if table, isTable := rows.(rule.Table); isTable {
			info.Coverage, info.Err = table.Coverage()
		} else if err == nil {
			continue
		}
		infos = append(infos, info)
	}
	return infos
}

// Description is one source's rule at an address.
type Description struct {
	Table string
	Rule  string // as in "cfa=sp+16 ra=[cfa-8] fp=[cfa-16]"; empty if Err is set
	Err   error
}

// Describe returns the rule of each source that covers a. A walk follows the first that has no error.
func (m *Module) Describe(a addr.File) []Description {
	var all []Description
	var row rule.Row
	for _, s := range m.sources {
		rows, _ := s.open()
		if rows == nil {
			continue
		}
		err := rows.Row(rule.Place{Addr: a}, &row)
		if err == nil && !m.holds(s.method, rule.Place{Addr: a}, &row) {
			err = errors.New("the code here does not bear out " + row.Text(m.text.Arch))
		}
		if err == nil {
			all = append(all, Description{Table: s.name, Rule: row.Text(m.text.Arch)})
		} else if !errors.Is(err, rule.ErrNotCovered) {
			all = append(all, Description{Table: s.name, Err: err})
		}
	}
	return all
}
