package debugmap

import (
	"errors"
	"fmt"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
)

// place finds each function in an object file by its name, or says why the file is not theirs.
func (r *Reader) place(m object.DebugMap, functions []object.MappedFunction, file *object.File) ([]addr.File, error) {
	symbols := file.Symbols()
	switch {
	case file.Damage != nil:
		return nil, file.Damage
	case file.Kind != object.MachO || file.Arch != r.binary.Arch:
		return nil, fmt.Errorf("it is a %v file for %v", file.Kind, file.Arch)
	case symbols == nil || !file.HasDebugInfo():
		return nil, errors.New("it is stripped")
	}
	byName := map[string]addr.File{}
	for i, s := range symbols.Code() {
		name, _ := symbols.Name(i)
		byName[name] = s.Addr
	}
	starts := make([]addr.File, len(functions))
	for i, f := range functions {
		var ok bool
		if starts[i], ok = byName[m.Name(f)]; !ok {
			return nil, fmt.Errorf("it is from another build: it has no function %s", m.Name(f))
		}
	}
	return starts, nil
}

// compareCode tells builds apart where the linker has noted no time, as lld does by default.
func (r *Reader) compareCode(m object.DebugMap, functions []object.MappedFunction, file *object.File, starts []addr.File) error {
	code := file.UnlinkedCode()
	for i, f := range functions {
		linked := r.binary.BytesAt(f.Addr)
		if uint64(len(linked)) < uint64(f.Size) || !code.Became(starts[i], linked[:f.Size]) {
			return fmt.Errorf("it is from another build: the code of %s differs", m.Name(f))
		}
	}
	return nil
}
