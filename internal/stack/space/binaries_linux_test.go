package space

import (
	"debug/elf"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/test/testenv"
)

// oneFile is a Loader that has the same file for every mapping.
type oneFile struct {
	file    *object.File
	changed error
}

func (l *oneFile) Load(*event.Map) (*object.File, error) { return l.file, nil }
func (l *oneFile) Verify(*object.File) error             { return l.changed }

// The mapping is made from the program headers as a dynamic loader makes it.
func TestRegionKnowsWhereABinaryWasLoaded(t *testing.T) {
	const loadedAt, page = 0x7f1234560000, 0x1000
	source := filepath.Join(t.TempDir(), "lib.c")
	if err := os.WriteFile(source, []byte("int n = 1; int f(void) { return n; }"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, linker := range []string{"bfd", "gold", "lld", "mold"} {
		t.Run(linker, func(t *testing.T) {
			path := testenv.Compile(t, "lib.so", "gcc", append(testenv.Linker(t, linker), "-shared", "-fPIC", source)...)
			headers, err := elf.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = headers.Close() }()
			m := &event.Map{Path: path + " (deleted)"}
			for _, p := range headers.Progs {
				if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
					m.Start, m.End = addr.Runtime(loadedAt+p.Vaddr&^(page-1)), addr.Runtime(loadedAt+(p.Vaddr+p.Memsz+page-1)&^(page-1))
					m.Offset = addr.Offset(p.Off &^ (page - 1))
				}
			}
			files := &oneFile{}
			if files.file, err = object.Open(path); err != nil {
				t.Fatal(err)
			}
			defer files.file.Close()
			binaries := NewBinaries(files, nil)
			region := binaries.Region(m)
			binary := region.Owner.(*Binary)
			if region.Base != loadedAt || binary.Path != path || binaries.Region(m).Owner != binary {
				t.Errorf("got %+v of %+v", region, binary)
			}
			if _, err := binaries.Open(binary); err != nil {
				t.Error(err)
			}
			files.changed = errors.New("overwritten")
			if _, err := binaries.Open(binary); !errors.Is(err, files.changed) {
				t.Errorf("a file that has changed gives %v", err)
			}
		})
	}
}
