package unwind

import (
	"sync"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/compact"
	"github.com/skink-profiler/skink/internal/unwind/framedata"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/seh"
	"github.com/skink-profiler/skink/internal/unwind/stubs"
)

// on returns a source that only one system's binaries have.
func (m *Module) on(system arch.System, s rule.Source) func() (rule.Source, error) {
	if m.text.System != system {
		s = nil
	}
	return ready(s)
}

func (m *Module) threadStarts(b Binary) func() (rule.Source, error) {
	if b.ThreadStarts == nil {
		return ready(nil)
	}
	return sync.OnceValues(func() (rule.Source, error) { return stubs.ThreadStarts{Text: m.text, Spans: b.ThreadStarts()}, nil })
}

func (m *Module) pdata(b Binary) rule.Source {
	if len(b.ExceptionTable) == 0 || b.Arch.PtrSize() != 8 {
		return nil
	}
	return seh.New(m.text, b.Base, b.ExceptionTable)
}

func (m *Module) compactUnwind(b Binary) func() (rule.Source, error) {
	if len(b.UnwindInfo) == 0 {
		return ready(nil)
	}
	return sync.OnceValues(func() (rule.Source, error) {
		return compact.New(m.text, b.Base, b.UnwindInfo, b.EHFrame, m.frames), nil
	})
}

// leaves takes what .pdata leaves out to be a leaf. That needs all of the table, or a symbol file made from it.
func (m *Module) leaves(b Binary, symbolFile func() (rule.Source, error)) func() (rule.Source, error) {
	if b.System != arch.Windows || b.Arch.PtrSize() != 8 {
		return ready(nil)
	}
	return sync.OnceValues(func() (rule.Source, error) {
		if b.NoCode {
			rows, _ := symbolFile()
			table, ok := rows.(rule.Table)
			if !ok {
				return nil, nil
			}
			if coverage, err := table.Coverage(); err != nil || coverage.Entries == 0 {
				return nil, nil
			}
		}
		return leaves{stubs.Leaf{Text: m.text}, m}, nil
	})
}

// leaves passes where a table has an entry, however damaged.
type leaves struct {
	stubs.Leaf
	module *Module
}

// Row implements rule.Source.
func (l leaves) Row(at rule.Place, row *rule.Row) error {
	if _, _, listed := l.module.FunctionAt(at.Addr); listed {
		return rule.ErrNotCovered
	}
	return l.Leaf.Row(at, row)
}

// FrameData returns the module's table of 32-bit Windows code, or nil.
func (m *Module) FrameData() *framedata.Table {
	for _, s := range m.sources {
		if s.method == FrameData {
			rows, _ := s.open()
			table, _ := rows.(*framedata.Table)
			return table
		}
	}
	return nil
}
