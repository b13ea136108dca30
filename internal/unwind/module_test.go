package unwind_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestModuleDescribesItsTables(t *testing.T) {
	p := assemble(t, "x86_64-linux-gnu", amd64Source)
	m, inside := p.regions[0].Module, addr.File(p.at["inFramed"])
	if start, size, ok := m.FunctionAt(inside); !ok || uint64(start) != p.at["framed"] || size != p.at["movesFP"]-p.at["framed"] {
		t.Errorf("FunctionAt = %v, %d, %v", start, size, ok)
	}
	if start, _, ok := m.FunctionAt(addr.File(p.at["bare"])); ok {
		t.Errorf("code with no entry belongs to the function at %v", start)
	}
	want := unwind.Description{Table: ".eh_frame", Rule: "cfa=fp+16 ra=[cfa-8] fp=[cfa-16]"}
	if got := m.Describe(inside); len(got) == 0 || got[0] != want {
		t.Errorf("Describe = %v; want %v first", got, want)
	}
	covered := p.at["bare"] - p.at["_start"] - 1 // all but a hlt
	if got := m.Tables(); len(got) != 1 || got[0].Entries != 6 || got[0].CoveredBytes != covered || got[0].Err != nil {
		t.Errorf("Tables = %+v; want one of 6 entries and %d bytes", got, covered)
	}
}

func TestCorruptTableIsReported(t *testing.T) {
	p := assemble(t, "x86_64-linux-gnu", amd64Source)
	image := bytes.Replace(p.file.Bytes(), []byte("\x01zR\x00"), []byte("\x09zR\x00"), 1) // a CIE's version
	file, err := object.Parse("corrupt", image)
	if err != nil {
		t.Fatal(err)
	}
	if got := module.New(file, nil).Unwind().Tables(); len(got) != 1 || got[0].Err == nil || got[0].Entries == 0 {
		t.Errorf("Tables = %+v; want an error, and the entries of the other CIE", got)
	}
}

func TestDebugFileIsAskedOnlyOnAMiss(t *testing.T) {
	p := assemble(t, "x86_64-linux-gnu", ".cfi_sections .debug_frame\n"+amd64Source)
	path := filepath.Join(t.TempDir(), "stripped")
	if err := os.WriteFile(path+".debug", p.file.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	testenv.Output(t, "llvm-objcopy", "--strip-all", "--add-gnu-debuglink="+path+".debug", path+".debug", path)
	stripped, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	linked := module.New(stripped, nil)
	defer linked.Close()
	walk := func(name string, m *unwind.Module) {
		space := spaceOf(p.file)
		space.regions[0].Module = m
		mem := stackOf(arch.AMD64, 0, p.at["inPlain"], 0, p.at["inStart"])
		frames, end := unwind.NewWalker().Walk(space, arch.AMD64, regsAt(arch.AMD64, p.at["inPlain"], nil), mem, nil)
		if end != unwind.Whole || len(frames) != 3 || frames[1].Method != unwind.DebugFrame {
			t.Errorf("%s: %+v (%v)", name, frames, end)
		}
	}
	walk("by its debug link", linked.Unwind())
	for file, want := range map[*object.File]int{p.file: 0, stripped: 1} {
		asked := 0
		walk(file.Path, unwind.NewModule(unwind.Binary{
			Arch: file.Arch, Base: file.Base, Entry: file.Entry, BytesAt: file.BytesAt, DebugFrame: file.Section(".debug_frame").Data,
			SeparateDebugFrame: func() ([]byte, error) { asked++; return p.file.Section(".debug_frame").Data() },
		}))
		if asked != want {
			t.Errorf("%s: asked %d times; want %d", file.Path, asked, want)
		}
	}
}
