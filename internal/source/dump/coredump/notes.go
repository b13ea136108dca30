package coredump

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/linux/signalname"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	ntStatus  = 1
	ntProcess = 3
	ntAux     = 6
	ntSignal  = 0x53494749
	ntFile    = 0x46494c45

	// maxNote is four times the most that Linux can be set to write.
	maxNote = 64 << 20
	// maxNotes allows a million threads.
	maxNotes = 1 << 23
)

// Entries of the auxiliary vector.
const (
	atPrograms     = 3
	atProgramCount = 5
	atLinker       = 7
	atEntry        = 9
	atExecName     = 31
	atVDSO         = 33
)

func (c *Core) readNotes(programs []program) {
	var death signalname.Signal
	budget, whole := maxNotes, true
	for _, p := range programs {
		if p.kind == elf.PT_NOTE {
			whole = c.readNoteSegment(p, &death, &budget) && whole
		}
	}
	if !whole {
		c.gap("some notes of %s are lost or damaged, so threads may be missing", c.path)
	}
	c.dump.Cause = death.String()
	// A core holds no thread's own name.
	for i := range c.dump.Threads {
		c.dump.Threads[i].Name = c.name
	}
}

// readNoteSegment skips what it does not need unread: a thread's vector registers take kilobytes.
func (c *Core) readNoteSegment(p program, death *signalname.Signal, budget *int) (whole bool) {
	const fixedSize, owner = 12, "CORE\x00"
	padded := func(n uint64) uint64 { return (n + 3) &^ 3 }
	whole = true
	for at := uint64(0); at+fixedSize <= p.fileSize; *budget-- {
		h := cursor.New("note", readRange(c.file, c.size, p.offset+at, fixedSize+uint64(len(owner))))
		nameSize, size, kind := uint64(h.U32()), uint64(h.U32()), h.U32()
		start := at + fixedSize + padded(nameSize)
		if at = start + padded(size); h.Err() != nil || start+size > p.fileSize || *budget <= 0 {
			return false
		}
		if nameSize == 0 && size == 0 {
			break // padding
		}
		needed := kind == ntStatus || kind == ntProcess || kind == ntAux || kind == ntFile && c.files == nil || kind == ntSignal && !death.Detailed
		if !needed || string(h.Bytes(h.Len())) != owner {
			continue
		}
		limit := uint64(pageSize)
		if kind == ntFile {
			limit, c.files = maxNote, []event.Map{}
		}
		note := cursor.New("note", readRange(c.file, c.size, p.offset+start, min(size, limit)))
		c.readNote(kind, &note, death)
		whole = whole && note.Err() == nil
	}
	return whole
}

func (c *Core) readNote(kind uint32, note *cursor.Cursor, death *signalname.Signal) {
	switch kind {
	case ntStatus:
		if number := c.readThread(note); len(c.dump.Threads) == 1 && !death.Detailed {
			death.Number = number
		}
	case ntSignal:
		c.readSignal(note, death)
	case ntProcess:
		c.readProcess(note)
	case ntFile:
		c.readFiles(note)
	case ntAux:
		for note.Len() >= uint64(2*c.word) {
			key := note.Uint(c.word)
			c.aux[key] = note.Uint(c.word)
		}
	}
}

// readSignal reads a siginfo_t.
func (c *Core) readSignal(note *cursor.Cursor, s *signalname.Signal) {
	number := int(note.U32())
	note.Skip(4) // si_errno
	code := int(int32(note.U32()))
	note.Align(uint64(c.word))
	if union := note.Uint(c.word); note.Err() == nil {
		*s = signalname.Signal{Number: number, Detailed: true, Code: code, Address: union, Sender: int(int32(union))}
	}
}

// readThread reads a struct elf_prstatus, and returns its signal.
func (c *Core) readThread(note *cursor.Cursor) int {
	word := uint64(c.word)
	note.Skip(12) // pr_info
	number := int(note.U16())
	note.Skip(2 + 2*word) // pr_sigpend, pr_sighold
	thread := dump.Thread{TID: int(int32(note.U32()))}
	note.Skip(12 + 8*word) // three more IDs, four times

	layout := c.dump.Arch.Status()
	set := note.Bytes(uint64(layout.Size()))
	if note.Err() != nil {
		return 0
	}
	layout.Read(set, &thread.Regs)
	c.dump.Threads = append(c.dump.Threads, thread)
	return number
}

// readProcess reads a struct elf_prpsinfo from its end, since the size of its user IDs varies.
func (c *Core) readProcess(note *cursor.Cursor) {
	const idsSize, nameSize, argumentsSize = 16, 16, 80
	text := func(size uint64) string {
		b, _, _ := bytes.Cut(note.Bytes(size), []byte{0})
		return string(b)
	}
	note.SeekTo(note.Len() - idsSize - nameSize - argumentsSize)
	c.dump.PID = int(int32(note.U32()))
	note.Skip(idsSize - 4)
	c.name = text(nameSize)
	c.dump.Command = cmp.Or(strings.TrimSpace(text(argumentsSize)), c.name)
}

// readFiles reads NT_FILE: a count, the unit of offsets, that many ranges, and their paths.
func (c *Core) readFiles(note *cursor.Cursor) {
	count, unit := note.Uint(c.word), note.Uint(c.word)
	ranges := note.Sub(min(count, maxNote) * uint64(3*c.word))
	for ranges.Len() > 0 {
		m := event.Map{Start: addr.Runtime(ranges.Uint(c.word)), End: addr.Runtime(ranges.Uint(c.word))}
		m.Offset, m.Path = addr.Offset(ranges.Uint(c.word)*unit), string(note.CString())
		if note.Err() != nil {
			break
		}
		c.files = append(c.files, m)
	}
	c.files = inOrder(c.files)
}

// inOrder sorts mappings, and drops those that overlap.
func inOrder(maps []event.Map) []event.Map {
	slices.SortStableFunc(maps, func(a, b event.Map) int { return cmp.Compare(a.Start, b.Start) })
	return disjoint(maps, func(m event.Map) (uint64, uint64) { return uint64(m.Start), uint64(m.End) })
}
