package breakpad

import (
	"cmp"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/framedata"
)

// FrameRecords reads the file's STACK WIN records, which only x86 has. With an error, it has those that are whole.
func (f *File) FrameRecords() (records []framedata.Record, damage error) {
	if f.Arch != arch.I386 {
		return nil, nil
	}
	programs := map[string]string{} // few differ
	for _, e := range f.index().frames {
		// type start size prologue epilogue params saved_regs locals max_stack has_program (program | uses_ebp)
		r, _ := f.open(e)
		r.take("WIN")
		kind := r.hex()
		frame := framedata.Record{Kind: framedata.Kind(kind), Start: addr.Rel(r.hex()), Size: r.hex(), Prologue: r.hex()}
		r.hex()
		frame.Params, frame.SavedRegs, frame.Locals, frame.MaxStack = r.hex(), r.hex(), r.hex(), r.hex()
		// Some writers set has_program wrongly, so the last field speaks for itself.
		r.hex()
		switch {
		case r.bad || len(r.text) == 0:
			damage = cmp.Or(damage, f.malformed(e.offset))
			continue
		case len(r.text) > 1:
			if programs[string(r.text)] == "" {
				program := string(r.text)
				programs[program] = program
			}
			frame.Kind, frame.Program = framedata.FrameData, programs[string(r.text)]
		case kind == uint32(framedata.FPO), kind == uint32(framedata.Standard):
			frame.UsesEBP = r.text[0] != '0'
		default:
			continue
		}
		records = append(records, frame)
	}
	return records, damage
}

// AddFrameRecord writes a STACK WIN record. It shares AddRow's goroutine.
func (w *Writer) AddFrameRecord(r *framedata.Record) {
	program := strings.TrimSpace(r.Program)
	if r.Kind == framedata.FrameData && program == "" {
		return
	}
	t := w.rules.text.word("STACK WIN").hex(uint32(r.Kind)).hex(uint32(r.Start)).hex(r.Size).hex(r.Prologue).word("0")
	switch t.hex(r.Params).hex(r.SavedRegs).hex(r.Locals).hex(r.MaxStack); {
	case r.Kind == framedata.FrameData:
		t.word("1").name(program)
	case r.UsesEBP:
		t.word("0 1").end()
	default:
		t.word("0 0").end()
	}
}
