package record

import (
	"bytes"
	"fmt"
	"path"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/labels"
	"github.com/skink-profiler/skink/internal/object"
	"github.com/skink-profiler/skink/internal/process"
	"github.com/skink-profiler/skink/internal/profile"
)

// code is what an event.Frame's Code stands for: a binary, the kernel, generated code, or else a name.
type code struct {
	binary    *process.Binary
	labels    *labels.Binary // nil if the binary pushes none
	kernel    bool
	generated bool
	lib       profile.LibID
	name      namedCode
}

type namedCode struct {
	text     string
	category profile.Category
	pushed   bool // by the program; the frame's Address says where
}

// codeTable numbers the codes. The numbers hold for the whole recording.
type codeTable struct {
	list     []code
	ofBinary []uint32 // by Binary.Index
	ofName   map[namedCode]uint32
	binaryOf map[profile.LibID]*process.Binary

	copiedLabels int // among ofName
}

func newCodeTable() codeTable {
	return codeTable{ofName: map[namedCode]uint32{}, binaryOf: map[profile.LibID]*process.Binary{}}
}

func (t *codeTable) add(c code) uint32 {
	t.list = append(t.list, c)
	return uint32(len(t.list) - 1)
}

// named returns a frame that has a name and no address.
func (t *codeTable) named(text string, category profile.Category) event.Frame {
	return event.Frame{Code: t.number(namedCode{text: text, category: category})}
}

func (t *codeTable) number(name namedCode) uint32 {
	number, ok := t.ofName[name]
	if !ok {
		number = t.add(code{name: name})
		t.ofName[name] = number
	}
	return number
}

func (r *Recorder) codeOf(binary *process.Binary) uint32 {
	for t := &r.codes; len(t.ofBinary) <= binary.Index; {
		next := r.binaries.List[len(t.ofBinary)]
		c := code{binary: next, lib: r.addLib(next)}
		_ = object.Guard(func() { c.labels = labels.Open(next.Module) }) // a walk meets the fault again, and reports it
		t.ofBinary = append(t.ofBinary, t.add(c))
	}
	return r.codes.ofBinary[binary.Index]
}

func (r *Recorder) lib(binary *process.Binary) profile.LibID {
	number := r.codeOf(binary)
	return r.codes.list[number].lib
}

func (r *Recorder) addLib(binary *process.Binary) profile.LibID {
	name := path.Base(binary.Path)
	lib := profile.Lib{Name: name, Path: binary.Path, DebugName: name, DebugPath: binary.Path, DebugID: binary.ID.Debug, CodeID: binary.ID.Code}
	if binary.Module != nil {
		lib.Arch = binary.Module.File.Arch.String()
	}
	for n := 2; ; n++ {
		id := r.builder.Lib(lib)
		switch first := r.codes.binaryOf[id]; {
		case first == nil || first.Module == nil && binary.ID.Code != "":
			r.codes.binaryOf[id] = binary
			return id
		case binary.ID.Code != "" || sameContent(first, binary):
			return id
		}
		// With no build ID, the ID covers only the start of the code, so two builds can share one.
		lib.DebugName = fmt.Sprintf("%s (%d)", name, n)
	}
}

func sameContent(a, b *process.Binary) (same bool) {
	if a.Module == nil || b.Module == nil {
		return a.Module == b.Module
	}
	_ = object.Guard(func() { same = bytes.Equal(a.Module.File.Bytes(), b.Module.File.Bytes()) })
	return same
}

// frameID returns a frame's row in the profile.
func (r *Recorder) frameID(f event.Frame) profile.FrameID {
	id, ok := r.frames[f]
	if ok {
		return id
	}
	switch c := r.codes.list[f.Code]; {
	case c.binary != nil:
		id = r.builder.Native(c.lib, f.Address, profile.CategoryUser)
		r.prefetch.add(c.binary.Module, f.Address)
	case c.kernel:
		id = r.builder.Native(c.lib, f.Address, profile.CategoryKernel)
	case c.generated:
		id = r.placeFrame(f.Address)
	case c.name.pushed:
		id = r.builder.Pushed(c.name.text, c.name.category, f.Address)
	default:
		id = r.builder.Label(c.name.text, c.name.category)
	}
	r.frames[f] = id
	return id
}
