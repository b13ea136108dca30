package labels

import (
	"bytes"
	"encoding/binary"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/unwind"
)

const (
	// cookie, cut to a word and XORed with a record's address, is the first word of a record of version 1.
	cookie  = 0xd1a7c0de9b5e1a10
	hasText = 1 // a bit of the cookie

	// maxFrameSize bounds how much of one frame is searched.
	maxFrameSize = 8 << 20
	// maxRecords bounds the records of one frame.
	maxRecords = 256
	// maxCategory bounds the search for the name that follows a category.
	maxCategory = 4096
)

// record is a label that was pushed at some time. It may be stale.
type record struct {
	Label
	scope *scope
}

// scan returns the records in frames[0] that the binary's own code has written.
func (b *Binary) scan(frames []unwind.Frame, mem *unwind.Memory) []record {
	word := b.module.File.Arch.PtrSize()
	start := frames[0].SP &^ addr.Runtime(word-1)
	frame := b.frameBytes(start, frames, mem)
	b.records = b.records[:0]
	for at := 0; len(b.records) < maxRecords; at += word {
		if at = nextCookie(frame, at, uint64(start), word); at < 0 {
			break
		}
		if r, ok := b.read(frame[at:], frames[0].Region.Base); ok {
			b.records = append(b.records, r)
		}
	}
	return b.records
}

// frameBytes returns what lies between a frame's stack pointer and its caller's.
func (b *Binary) frameBytes(start addr.Runtime, frames []unwind.Frame, mem *unwind.Memory) []byte {
	var copied []byte
	if offset := uint64(start - mem.Start); offset < uint64(len(mem.Stack)) {
		copied = mem.Stack[offset:]
	}
	if len(frames) == 1 { // where the frame ends is not known, and its scopes will keep its callers' labels out
		return copied[:min(len(copied), maxFrameSize)]
	}
	if frames[1].SP < start {
		return nil
	}
	size := int(min(frames[1].SP-start, maxFrameSize))
	if size > len(copied) && mem.More != nil {
		if size > len(b.buffer) {
			b.buffer = make([]byte, size)
		}
		if mem.More(start, b.buffer[:size]) {
			return b.buffer[:size]
		}
	}
	return copied[:min(size, len(copied))]
}

// nextCookie returns the offset of the next word that fits its own address, or -1.
func nextCookie(frame []byte, at int, start uint64, word int) int {
	if word == 8 {
		for ; at+8 <= len(frame); at += 8 {
			if binary.LittleEndian.Uint64(frame[at:])^(start+uint64(at))|hasText == cookie|hasText {
				return at
			}
		}
		return -1
	}
	for ; at+4 <= len(frame); at += 4 {
		if binary.LittleEndian.Uint32(frame[at:])^uint32(start+uint64(at))|hasText == cookie&0xffffffff|hasText {
			return at
		}
	}
	return -1
}

// read checks a record against the binary, which is loaded at base.
func (b *Binary) read(data []byte, base addr.Runtime) (r record, ok bool) {
	file, c := b.module.File, cursor.New("label", data)
	word := file.Arch.PtrSize()
	withText := c.Uint(word)&hasText != 0
	push, pushOK := addr.Runtime(c.Uint(word)).Rel(base)
	names, namesOK := addr.Runtime(c.Uint(word)).Rel(base)
	var text []byte
	if withText {
		text = c.Bytes(MaxText)
	}
	if c.Err() != nil || !pushOK || !namesOK {
		return r, false
	}
	if r.scope = b.flow.scopeOf(push.File(file.Base)); r.scope == nil {
		return r, false
	}
	if r.Label, ok = b.staticNames(names); withText {
		r.Name, r.Copied = Name(text), true
	}
	r.Push = push
	return r, ok
}

// staticNames reads the file, since the process may be gone.
func (b *Binary) staticNames(at addr.Rel) (Label, bool) {
	label, ok := b.names[at]
	if !ok {
		data := b.module.File.BytesAt(at.File(b.module.File.Base))
		end := bytes.IndexByte(data[:min(len(data), maxCategory)], 0)
		if end < 0 {
			return label, false
		}
		label = Label{Category: clean(data), Name: Name(data[end+1:])}
		b.names[at] = label
	}
	return label, true
}
