package coredump

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/event"
)

const (
	maxLibraries      = 1 << 16
	maxDynamicEntries = 1 << 12
	// maxLibrarySegments bounds the search for the code of a library whose file is missing.
	maxLibrarySegments = 16
)

// linkedCode finds the code of a core with no NT_FILE: the program's from the auxiliary
// vector, and the libraries' from the dynamic linker's list, if that can be read to its end.
func (c *Core) linkedCode(load Load) (code []event.Map, complete bool, err error) {
	m := event.Map{Path: c.Program(), BuildID: buildID(c.headerAt(c.aux[atPrograms] &^ (pageSize - 1)))}
	biasOf := func(f *object.File) uint64 { return c.aux[atEntry] - uint64(f.Entry) }
	c.biases[m.Path] = biasOf
	file, err := load(&m)
	if err != nil || file == nil {
		return nil, false, err
	}
	code = c.codeOf(file, biasOf(file), m)
	_, programs := programsOf(file)
	dynamic := slices.IndexFunc(programs, func(p program) bool { return p.kind == elf.PT_DYNAMIC })
	linker := interpreter(file, programs)
	if dynamic < 0 || linker == "" {
		return code, true, nil
	}
	libraries, complete := c.libraryCode(c.firstLink(c.wrap(biasOf(file)+programs[dynamic].addr)), linker, load)
	if !complete {
		c.gap("%s names no files, and the dynamic linker's list in it is lost or damaged, so libraries are missing", c.path)
	}
	return append(code, libraries...), complete, nil
}

// firstLink follows DT_DEBUG to the first struct link_map. It returns 0 if there is none.
func (c *Core) firstLink(dynamic uint64) uint64 {
	for entries := c.words(dynamic, 2*maxDynamicEntries); entries.Len() > 0; {
		switch tag, value := entries.Uint(c.word), entries.Uint(c.word); tag {
		case uint64(elf.DT_NULL):
			return 0
		case uint64(elf.DT_DEBUG):
			return c.words(value+uint64(c.word), 1).Uint(c.word) // r_map follows r_version
		}
	}
	return 0
}

func (c *Core) libraryCode(link uint64, linker string, load Load) (code []event.Map, complete bool) {
	vdso, _ := c.segmentAt(c.aux[atVDSO])
	seen := map[uint64]bool{0: true}
	for first := true; !seen[link] && len(seen) < maxLibraries; first = false {
		seen[link] = true
		fields := c.words(link, 4)
		bias, name, dynamic := fields.Uint(c.word), fields.Uint(c.word), fields.Uint(c.word)
		if link = fields.Uint(c.word); fields.Err() != nil {
			return code, false
		}
		if !first && dynamic-vdso.addr >= vdso.memSize { // the first is the program
			path := cmp.Or(c.pathAt(name), dump.UnknownFile)
			if bias == c.aux[atLinker] {
				path = linker // its l_name points into the program's code, which is seldom dumped
			}
			code = append(code, c.library(path, bias, dynamic, load)...)
		}
		if link == 0 {
			return code, true
		}
	}
	return code, false
}

// interpreter returns the path of the dynamic linker, or "" if the program has none.
func interpreter(file *object.File, programs []program) string {
	for _, p := range programs {
		if p.kind == elf.PT_INTERP {
			text := cursor.New("PT_INTERP", file.BytesAt(addr.File(p.addr)))
			return string(text.CString())
		}
	}
	return ""
}

func (c *Core) library(path string, bias, dynamic uint64, load Load) (code []event.Map) {
	m := event.Map{Path: path, BuildID: buildID(c.headerAt(bias))}
	c.biases[path] = func(*object.File) uint64 { return bias }
	if file, _ := load(&m); file != nil {
		return c.codeOf(file, bias, m)
	}
	// Linkers put the code between the base and the dynamic section.
	segments := c.segmentsFrom(bias)
	for _, s := range segments[:min(len(segments), maxLibrarySegments)] {
		if s.isCode() && s.addr < dynamic {
			m.Start, m.End = addr.Runtime(max(s.addr, bias)), addr.Runtime(s.end())
			m.Offset = addr.Offset(uint64(m.Start) - bias)
			code = append(code, m)
		}
	}
	return code
}

// codeOf returns the mappings that a loader makes of a file's executable segments, each named as m is.
func (c *Core) codeOf(file *object.File, bias uint64, m event.Map) (code []event.Map) {
	for _, s := range file.Segments {
		if s.Executable {
			start, slack := c.wrap(bias+uint64(s.Addr)), uint64(s.Addr)%pageSize
			m.Start, m.End = addr.Runtime(start-slack), addr.Runtime((start+s.MemSize+pageSize-1)&^(pageSize-1))
			m.Offset = s.Offset - addr.Offset(slack)
			code = append(code, m)
		}
	}
	return code
}
