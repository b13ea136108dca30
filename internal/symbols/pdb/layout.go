package pdb

import (
	"cmp"
	"debug/pe"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
)

// Versions of the list of section contributions. The second adds a field to each.
const (
	contributionsV1 = 0xeffe0000 + 19970605
	contributionsV2 = 0xeffe0000 + 20140516
)

const noModule = math.MaxUint16

// layout tells which module, that is which object file, each piece of code came from.
type layout struct {
	reader        *Reader
	contributions []contribution
	modules       []moduleEntry
	damage        error // why modules lacks some
	byName        func() map[string]uint16
}

type contribution struct {
	extent
	module uint16
	// isFunction marks a COMDAT section, which holds one function, as after /Gy.
	isFunction bool
}

// moduleEntry is what the DBI stream says of a module.
type moduleEntry struct {
	name                            []byte
	stream                          uint16
	symbolsSize, c11Size, linesSize uint32
	loaded                          lazy[*module]
}

func (r *Reader) readLayout() (l *layout, err error) {
	if len(r.streams.SectionStarts) == 0 {
		return nil, errors.New("the PDB lacks its image's section headers")
	}
	l = &layout{reader: r}
	if l.contributions, err = r.readContributions(); err != nil {
		return nil, err
	}
	if len(l.contributions) == 0 {
		l.contributions = r.wholeSections()
	}
	l.damage = l.readModules()
	l.byName = sync.OnceValue(func() map[string]uint16 {
		names := make(map[string]uint16, len(l.modules))
		for i := range l.modules {
			names[strings.ToLower(string(l.modules[i].name))] = uint16(i)
		}
		return names
	})
	return l, nil
}

func (r *Reader) readContributions() ([]contribution, error) {
	stream := r.streams.Contributions
	c := stream.Cursor("section contributions", 0, stream.Size())
	if c.Len() == 0 {
		return nil, c.Err()
	}
	rest := uint64(10) // padding and checksums
	switch version := c.U32(); version {
	case contributionsV1:
	case contributionsV2:
		rest += 4
	default:
		c.Failf("unknown version %#x", version)
	}
	var code []contribution
	for c.Len() > 0 {
		section, offset, size, flags, module := uint16(c.U32()), c.U32(), c.U32(), c.U32(), c.U16()
		c.Skip(rest)
		if flags&(pe.IMAGE_SCN_CNT_CODE|pe.IMAGE_SCN_MEM_EXECUTE) != 0 {
			code = append(code, contribution{r.place(section, offset, size), module, flags&pe.IMAGE_SCN_LNK_COMDAT != 0})
		}
	}
	return arrange(code), c.Err()
}

// wholeSections stands in for the contributions of a PDB that has been stripped even of them.
func (r *Reader) wholeSections() []contribution {
	var all []contribution
	for i, start := range r.streams.SectionStarts {
		e := extent{start, math.MaxUint32}
		if i+1 < len(r.streams.SectionStarts) {
			e.end = r.streams.SectionStarts[i+1]
		}
		if len(r.streams.Original) == 0 && i < len(r.file.Sections) {
			e = extentAt(uint64(start), uint32(r.file.Sections[i].Size))
		}
		all = append(all, contribution{extent: e, module: noModule})
	}
	return arrange(all)
}

func (l *layout) readModules() error {
	stream := l.reader.streams.Modules
	c := stream.Cursor("module list", 0, stream.Size())
	taken := map[uint16]bool{}
	for c.Len() > 0 && len(l.modules) < noModule {
		c.Skip(34) // its first contribution, and flags
		number, symbols, c11, lines := c.U16(), c.U32(), c.U32(), c.U32()
		c.Skip(16)
		name := c.CString()
		c.CString() // the library
		c.Align(4)
		if l.reader.streams.Stripped && l.reader.streams.Stream(number).Size() == 0 {
			symbols, lines = 0, 0
		}
		if symbols|lines != 0 {
			if taken[number] { // reading it for each of many modules would take without end
				c.Failf("two modules claim stream %d", number)
			}
			taken[number] = true
		}
		if c.Err() == nil {
			l.modules = append(l.modules, moduleEntry{name: name, stream: number, symbolsSize: symbols, c11Size: c11, linesSize: lines})
		}
	}
	return c.Err()
}

// module returns nil if there is nothing to read of the module.
func (l *layout) module(index uint16) (*module, error) {
	if index == noModule || len(l.modules) == 0 && l.reader.streams.Stripped {
		return nil, nil
	}
	if int(index) >= len(l.modules) {
		return nil, cmp.Or(l.damage, fmt.Errorf("a section contribution is from module %d of %d", index, len(l.modules)))
	}
	entry := &l.modules[index]
	return entry.loaded.get(func() (*module, error) {
		m, err := l.readModule(entry)
		// Where the list went wrong is not known, so this entry may be false too.
		return m, cmp.Or(l.damage, within("module "+string(entry.name), err))
	})
}
