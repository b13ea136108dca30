package coredump

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/hex"
	"slices"
	"sort"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	// maxImage bounds a file that is put together from memory.
	maxImage = 1 << 30
)

// Load returns the file behind a mapping.
type Load func(*event.Map) (*object.File, error)

// Program returns the path under which the process's executable is mapped.
func (c *Core) Program() string {
	entry := addr.Runtime(c.aux[atEntry] &^ 1)
	if i := slices.IndexFunc(c.files, func(m event.Map) bool { return m.Start <= entry && entry < m.End }); i >= 0 {
		return c.files[i].Path
	}
	command, _, _ := strings.Cut(c.dump.Command, " ")
	return cmp.Or(c.pathAt(c.aux[atExecName]), c.fromWorkingFolder(command), "the program")
}

// Dump describes the process. load is asked only where the core does not tell where a file's code is.
// The error is load's for the program, without which a core that lists no files cannot be read.
func (c *Core) Dump(load Load) (*dump.Process, error) {
	var code []event.Map
	var err error
	unnamed := "" // the path of code that belongs to no known file
	if len(c.files) > 0 {
		code = c.listedCode(load)
	} else {
		var complete bool
		if code, complete, err = c.linkedCode(load); err != nil {
			return nil, err
		}
		if !complete {
			unnamed = dump.UnknownFile
		}
	}
	if s, ok := c.segmentAt(c.aux[atVDSO]); ok && c.aux[atVDSO] != 0 {
		vdso := event.Map{Start: addr.Runtime(c.aux[atVDSO]), End: addr.Runtime(s.end()), Path: object.VDSO}
		c.parts[object.VDSO], code = []event.Map{vdso}, append(code, vdso)
	}
	code = inOrder(code)
	c.dump.Code = inOrder(append(code, c.otherCode(code, unnamed)...))
	c.dump.Read, c.dump.Image = c.read, c.image
	if !c.isRandomised() {
		c.dump.Holds = c.holds
	}
	return &c.dump, nil
}

// listedCode returns the executable mappings among those of NT_FILE.
func (c *Core) listedCode(load Load) (code []event.Map) {
	headers := map[string]*object.File{}
	for _, m := range c.files {
		c.parts[m.Path] = append(c.parts[m.Path], m)
		if m.Offset == 0 && headers[m.Path] == nil {
			headers[m.Path] = c.headerAt(uint64(m.Start))
			if c.biases[m.Path] == nil {
				c.biases[m.Path] = func(f *object.File) uint64 { return uint64(m.Start) - uint64(f.Base)&^(pageSize-1) }
			}
		}
	}
	for _, m := range c.files {
		file := headers[m.Path]
		m.BuildID = buildID(file)
		c.dump.Files = append(c.dump.Files, m)
		s, described := c.segmentAt(uint64(m.Start))
		if !described && file == nil { // gcore leaves out what has not changed, permissions and all
			file, _ = load(&m)
		}
		if described && s.isCode() || !described && (file == nil || mapsCode(file, &m)) {
			code = append(code, m)
		}
	}
	return code
}

func mapsCode(file *object.File, m *event.Map) bool {
	return slices.ContainsFunc(file.Segments, func(s object.Segment) bool {
		return s.Executable && s.Offset < m.Offset+addr.Offset(m.End-m.Start) && m.Offset < s.Offset+addr.Offset(s.FileSize)
	})
}

// headerAt parses the start of a mapped file, which Linux dumps for the sake of its build ID.
func (c *Core) headerAt(a uint64) *object.File {
	if !bytes.Equal(c.bytes(a, uint64(len(elf.ELFMAG))), []byte(elf.ELFMAG)) {
		return nil
	}
	file, _ := object.Parse("", c.bytes(a, pageSize))
	return file
}

func buildID(header *object.File) []byte {
	if header == nil {
		return nil
	}
	id, _ := hex.DecodeString(header.ID().Code)
	return id
}

// otherCode returns the executable memory that the sorted mappings of known leave out.
func (c *Core) otherCode(known []event.Map, path string) (other []event.Map) {
	for _, s := range c.segments {
		if !s.isCode() {
			continue
		}
		at, end := addr.Runtime(s.addr), addr.Runtime(s.end())
		for _, m := range known[sort.Search(len(known), func(i int) bool { return known[i].End > at }):] {
			if m.Start >= end {
				break
			}
			other, at = append(other, event.Map{Start: at, End: m.Start, Path: path}), m.End
		}
		other = append(other, event.Map{Start: at, End: end, Path: path})
	}
	return other
}

// image serves the vDSO, and deleted files, which gcore dumps whole.
func (c *Core) image(m *event.Map) []byte {
	parts := c.parts[m.Path]
	var size uint64
	for _, p := range parts {
		if uint64(p.Offset) > maxImage || p.End-p.Start > maxImage {
			return nil
		}
		size = max(size, uint64(p.Offset)+uint64(p.End-p.Start))
	}
	if size == 0 || size > min(maxImage, c.size) || len(c.bytes(uint64(m.End-1), 1)) == 0 {
		return nil
	}
	data := make([]byte, size)
	// Where two parts share a page of the file, the writable one comes later and has been changed.
	for _, p := range slices.Backward(parts) {
		part := data[p.Offset:][:p.End-p.Start]
		if s, ok := c.segmentAt(uint64(p.Start)); c.read(p.Start, part) < len(part) && ok && s.flags&elf.PF_R != 0 {
			return nil
		}
	}
	return data
}
