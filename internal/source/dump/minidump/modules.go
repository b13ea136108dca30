package minidump

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/dump"
)

func (r *reader) readModules() {
	const entrySize, versionSize = 108, 52
	var modules []dump.Module
	r.list("modules", moduleList, entrySize, func(c *cursor.Cursor) {
		base, size := r.address(c.U64()), c.U32()
		c.Skip(4) // checksum
		timestamp := c.U32()
		// Every writer puts the program first.
		m := dump.Module{Path: r.text(uint64(c.U32())), Base: base, End: base + addr.Runtime(size), IsProgram: len(modules) == 0}
		c.Skip(versionSize)
		record := readLocation(c)
		r.identify(&m, r.bytes(location{record.offset, min(record.size, maxName)}))
		switch {
		case r.dump.System.Family == arch.Windows:
			m.CodeID = object.PECodeID(timestamp, size)
		case strings.HasPrefix(m.Path, object.VDSO): // lldb adds its address
			m.Path = object.VDSO
		}
		m.Path = cmp.Or(strings.TrimSuffix(m.Path, " (deleted)"), dump.UnknownFile)
		modules = append(modules, m)
	})
	modules = slices.DeleteFunc(modules, func(m dump.Module) bool { return m.End <= m.Base })
	slices.SortStableFunc(modules, func(a, b dump.Module) int { return cmp.Compare(a.Base, b.Base) })
	modules = slices.CompactFunc(modules, func(a, b dump.Module) bool { return a.Base == b.Base })
	for i := 1; i < len(modules); i++ {
		modules[i-1].End = min(modules[i-1].End, modules[i].Base)
	}
	r.dump.Modules = modules
	if r.dump.Arch.PtrSize() == 8 && slices.ContainsFunc(modules, isWOW64) {
		r.gap("%s is a 64-bit dump of a 32-bit process, and so shows the emulator's stacks; write it with a 32-bit tool", r.path)
	}
}

func isWOW64(m dump.Module) bool {
	return strings.HasSuffix(strings.ToLower(m.Path), `\wow64.dll`)
}

// identify reads a module's CodeView record, which other systems borrow for their own IDs.
func (r *reader) identify(m *dump.Module, record []byte) {
	id, debugPath, _ := object.IDFromCodeView(record)
	const uuidDigits = 32
	switch buildID, isELF := bytes.CutPrefix(record, []byte("LEpB")); {
	case r.dump.System.Family == arch.Windows:
		m.DebugPath = debugPath
	case isELF && r.dump.System.Family == arch.Apple && len(buildID) == uuidDigits/2: // from lldb
		id = object.IDFromUUID(buildID)
	case isELF:
		id = object.IDFromBuildID(buildID)
	case r.dump.System.Family == arch.Apple && len(id.Debug) > uuidDigits:
		uuid, _ := hex.DecodeString(id.Debug[:uuidDigits])
		id = object.IDFromUUID(uuid)
	}
	if strings.Trim(id.Debug, "0") != "" { // a writer that found no ID leaves zeros
		m.DebugID, m.CodeID = id.Debug, id.Code
	}
}
