package symbolapi

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/disasm"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/symbols"
)

const (
	maxCodeSize = 1 << 20

	asmShape = `{"debugName":…, "debugId":…, "startAddress":"0x…", "size":"0x…"}`
)

var archNames = map[arch.Arch]string{arch.AMD64: "x86_64", arch.I386: "i686", arch.ARM64: "aarch64", arch.ARM: "arm"}

type asmRequest struct {
	DebugName, DebugID, Name, CodeID string
	StartAddress, Size               string
	ContinueUntilFunctionEnd         bool
}

// key falls back on the code ID, from which an ELF file's debug ID follows.
func (r asmRequest) key() moduleKey {
	key := moduleKey{name: cmp.Or(r.DebugName, r.Name), id: r.DebugID}
	if buildID, err := hex.DecodeString(r.CodeID); key.id == "" && err == nil && len(buildID) > 0 {
		key.id = object.IDFromBuildID(buildID).Debug
	}
	if key.wanted().Kind() == object.PE && len(r.Name)+len(r.CodeID) <= maxNameLength {
		key.binary, key.codeID = r.Name, r.CodeID
	}
	return key
}

type listing struct {
	arch  arch.Arch
	start addr.Rel
	rows  []disasm.Row
}

func (h *Handler) assembly(ctx context.Context, body []byte) (reply, error) {
	var request asmRequest
	if err := decode(body, &request, asmShape); err != nil {
		return nil, err
	}
	start, startErr := parseHex("startAddress", request.StartAddress)
	size, sizeErr := parseHex("size", request.Size)
	if err := cmp.Or(startErr, sizeErr); err != nil {
		return nil, err
	}
	var l listing
	err := h.modules.use(ctx, request.key(), func(m *module.Module) (err error) {
		wanted := uint64(size)
		if at := addr.Rel(start).File(m.File.Base); request.ContinueUntilFunctionEnd {
			if function := m.Resolve(at); uint64(at-function.Start) < function.Size {
				wanted = max(wanted, function.Size-uint64(at-function.Start))
			}
		}
		l, err = disassemble(m, addr.Rel(start), wanted)
		return err
	})
	return l.write, err
}

// Instruction is a row of disassembly.
type Instruction struct {
	Address addr.Rel
	Size    int
	Text    string
	Frames  []symbols.Frame // where it came from
}

// Instructions disassembles a stretch of a module's code.
func (h *Handler) Instructions(ctx context.Context, debugName, debugID string, start addr.Rel, size uint32) (all []Instruction, err error) {
	err = h.modules.use(ctx, moduleKey{name: debugName, id: debugID}, func(m *module.Module) error {
		l, err := disassemble(m, start, uint64(size))
		all = make([]Instruction, len(l.rows))
		for i, row := range l.rows {
			at := l.start + addr.Rel(row.Offset)
			all[i] = Instruction{Address: at, Size: row.Size, Text: row.Text}
			for _, f := range m.Resolve(at.File(m.File.Base)).Frames { // whose strings lie in the mapped file
				all[i].Frames = append(all[i].Frames, symbols.Frame{Function: strings.Clone(f.Function), Line: f.Line})
			}
		}
		return err
	})
	return all, err
}

func disassemble(m *module.Module, from addr.Rel, size uint64) (listing, error) {
	file := m.File
	if size > maxCodeSize {
		return listing{}, fmt.Errorf("%#x bytes of code are too many: the limit is %#x", size, maxCodeSize)
	}
	start := disasm.Align(file.Arch, from)
	bytes, err := codeAt(file, start)
	if err != nil {
		return listing{}, err
	}
	if archNames[file.Arch] == "" {
		return listing{}, fmt.Errorf("%s is for a processor whose code skink cannot read", file.Path)
	}
	sets, names := sync.OnceValue(file.InstructionSets), map[addr.Rel]string{}
	code := disasm.Code{
		Arch: file.Arch, Start: start, Bytes: bytes,
		IsThumb: func(a addr.Rel) (thumb, known bool) { return sets().IsThumb(a.File(file.Base)) },
		FunctionAt: func(a addr.Rel) string {
			name, known := names[a]
			if !known {
				if loc := m.Resolve(a.File(file.Base)); loc.Start == a.File(file.Base) {
					name = strings.Clone(loc.Real().Function)
				}
				names[a] = name
			}
			return name
		},
	}
	return listing{file.Arch, start, code.Rows(int(size) + int(from-start))}, nil
}

// codeAt returns the code from an address to the end of its section or, failing those, segment.
func codeAt(file *object.File, at addr.Rel) ([]byte, error) {
	a := at.File(file.Base)
	bytes := file.BytesAt(a)
	for _, s := range file.Sections {
		if into := uint64(a - s.Addr); s.Executable && into < s.Size {
			bytes = bytes[:min(uint64(len(bytes)), s.Size-into)]
			// A debug file may keep the segments of its binary, without what they held.
			if !s.HasContent {
				bytes = nil
			}
		}
	}
	switch {
	case !file.IsCode(a):
		return nil, fmt.Errorf("%s has no code at %v", file.Path, at)
	case len(bytes) == 0:
		return nil, fmt.Errorf("%s holds symbols but no code; put the binary itself in a symbol folder", file.Path)
	}
	return bytes, nil
}

func (l listing) write(w *jsonWriter) {
	size := 0
	for _, row := range l.rows {
		size += row.Size
	}
	w.raw(fmt.Sprintf(`{"startAddress":"%v","size":"%#x","arch":%q,"syntax":[%q],"instructions":`,
		l.start, size, archNames[l.arch], disasm.Syntax(l.arch)))
	w.array(len(l.rows), func(i int) { w.value([]any{l.rows[i].Offset, l.rows[i].Text}) })
	w.raw("}\n")
}
