package test

import (
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// dumpToStore returns a new symbol store that holds a binary's symbol file, and that file.
func dumpToStore(t *testing.T, binary string) (store, sym string) {
	t.Helper()
	store = testenv.TempDir(t)
	return store, strings.TrimSpace(harness.Output(t, "dump-syms", binary, "--store", store))
}

func TestDumpReadsBackLikeTheBinary(t *testing.T) {
	source := filepath.Join(testenv.Root(), "internal/symbols/dwarf/testdata/words.cc")
	cxx := func(compiler string, flags ...string) func(*testing.T) string {
		return func(t *testing.T) string {
			return testenv.Compile(t, "words", compiler, append(flags, "-O2", "-g", "-DSECOND_UNIT", source)...)
		}
	}
	libc := func(triple string) func(*testing.T) string {
		return func(t *testing.T) string {
			return strings.TrimSpace(testenv.Output(t, triple+"-gcc", "-print-file-name=libc.so.6"))
		}
	}
	for name, build := range map[string]func(*testing.T) string{
		"gcc": cxx("g++", "-no-pie", "-nostartfiles", "-Wl,-e0"), "clang": cxx("clang++", "-shared", "-fPIC"),
		"x86-64 libc": libc("x86_64-linux-gnu"), "i386 libc": libc("i686-linux-gnu"), "arm64 libc": libc("aarch64-linux-gnu"),
		"Go": func(t *testing.T) string {
			return filepath.Join(strings.TrimSpace(testenv.Output(t, "go", "env", "GOROOT")), "bin", "gofmt")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := build(t)
			_, sym := dumpToStore(t, path)
			file, err := object.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			binary := module.New(file, nil)
			defer binary.Close()
			dump, err := module.FromBreakpad(sym)
			if err != nil {
				t.Fatal(err)
			}
			defer dump.Close()
			if dump.ID != binary.ID {
				t.Errorf("the ID is %v, want %v", dump.ID, binary.ID)
			}
			compareNames(t, binary, dump)
			compareRows(t, binary, dump)
		})
	}
}

func compareNames(t *testing.T, binary, dump *module.Module) {
	const count = 5000
	random, named, inlined := rand.New(rand.NewPCG(1, 2)), 0, 0
	code := binary.File.Segments[slices.IndexFunc(binary.File.Segments, func(s object.Segment) bool { return s.Executable })]
	for range count {
		a := addr.Rel(code.Addr-binary.File.Base) + addr.Rel(random.Uint64N(code.MemSize))
		got, want := dump.Lookup(a), binary.Lookup(a)
		if !slices.Equal(got.Frames, want.Frames) {
			t.Fatalf("%v is %v, want %v", a, got.Frames, want.Frames)
		}
		named += min(len(want.Real().Function), 1)
		inlined += min(len(want.Frames)-1, 1)
	}
	if t.Logf("of %d addresses, %d have a name and %d are inlined", count, named, inlined); named < count/10 || binary.File.HasDebugInfo() && inlined == 0 {
		t.Error("too few to tell")
	}
}

// scrambled is memory in which every address holds another value.
type scrambled struct{}

func (scrambled) Uint(a addr.Runtime, _ int) (uint64, bool) {
	return uint64(uint32(a)*0x9e3779b1) >> 2, true
}

// compareRows steps out of made-up frames by the table's row and by the dump's.
func compareRows(t *testing.T, binary, dump *module.Module) {
	const count = 5000
	a, random, lost := binary.File.Arch, rand.New(rand.NewPCG(3, 4)), 0
	functions, rules := binary.Unwind().Functions(), dump.SymbolFile().File.Rules(binary.File.Base)
	for range count {
		f := functions[random.IntN(len(functions))]
		at := rule.Place{Addr: f.Start + addr.File(random.Uint64N(f.Size))}
		if binary.File.Kind != object.ELF { // these tables read the instruction at hand
			next := f.Start
			for goal := at.Addr; next <= goal; next += max(1, binary.Unwind().Text().Decode(next, 0).Size) {
				at.Addr = next
			}
		}
		var want, got rule.Row
		if err := f.Table.(rule.Source).Row(at, &want); errors.Is(err, rule.ErrNotCovered) && binary.File.Kind == object.MachO {
			continue // a prologue or an epilogue
		} else if err != nil {
			t.Fatal(err)
		}
		if rules.Row(at, &got) != nil {
			lost++
			continue
		}
		before := arch.Regs{PC: addr.Runtime(at.Addr)}
		for reg := range min(rule.PCColumn(a), arch.RegCount) {
			before.Set(reg, 1<<24+uint64(reg)<<16)
		}
		before.Set(a.SP(), 1<<20)
		wantRegs, gotRegs := before, before
		wantErr, gotErr := want.Apply(a, &wantRegs, scrambled{}), got.Apply(a, &gotRegs, scrambled{})
		same := (wantErr == nil) == (gotErr == nil) && wantRegs.PC == gotRegs.PC && want.Signal == got.Signal
		for reg := range arch.Reg(arch.RegCount) {
			value, known := wantRegs.Get(reg)
			other, alsoKnown := gotRegs.Get(reg)
			same = same && (!known && reg != a.FP() || known == alsoKnown && (!known || value == other))
		}
		if !same {
			t.Fatalf("the row at %v is %s, want %s", at.Addr, got.Text(a), want.Text(a))
		}
	}
	if t.Logf("of %d rows, %d are not expressed", count, lost); lost > count/50 {
		t.Error("too many")
	}
}

func TestSymbolFileUnwindsACore(t *testing.T) {
	for _, maker := range []coreMaker{
		linuxCore.with("-fuse-ld=mold"), {"i386", "i686-linux-gnu", "linux", []string{"-static"}},
		arm64Core.with("-no-pie", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"), armCore.with("-no-pie"),
	} {
		t.Run(maker.name, func(t *testing.T) {
			t.Parallel()
			program := maker.build(t, "-Wl,--build-id")
			core := maker.dump(t, program, "handler")
			store, _ := dumpToStore(t, program)
			want := traceThreads(t, "--sysroot", maker.sysroot(), core)
			check := func(state string) {
				got := traceThreads(t, "--sysroot", maker.sysroot(), "--symbol-dir", store, core)
				checkCrash(t, got, "handler")
				for i := range want {
					if !slices.Equal(got[i].comparable(), want[i].comparable()) {
						t.Errorf("%s:\n got %q\nwant %q", state, got[i].comparable(), want[i].comparable())
					}
				}
				if !slices.ContainsFunc(got[0].Frames, func(f tracedFrame) bool { return f.Method == "STACK CFI" }) {
					t.Errorf("%s: no frame was found by STACK CFI: %v", state, got[0].Frames)
				}
			}
			remove := []string{"--strip-all", program} // the ARM builds have only .debug_frame
			if maker.writer == "linux" {
				remove = append(remove, "-R", ".eh_frame", "-R", ".eh_frame_hdr")
			}
			testenv.Output(t, maker.triple+"-objcopy", remove...)
			check("without tables")
			if maker.writer != "linux" {
				return // QEMU's cores name no files
			}
			if err := os.Remove(program); err != nil {
				t.Fatal(err)
			}
			check("without the program")
		})
	}
}

func TestSymbolFileStandsForAMissingBinary(t *testing.T) {
	for _, linker := range []string{"bfd", "lld", "mold"} {
		program := harness.Program(t, "split", append(testenv.Linker(t, linker), "-Wl,--build-id")...)
		store, _ := dumpToStore(t, program)
		file, err := object.Open(program)
		if err != nil {
			t.Fatal(err)
		}
		// The mapping that the kernel makes for the code.
		const base, page = 0x7000_0000, 0xfff
		code := file.Segments[slices.IndexFunc(file.Segments, func(s object.Segment) bool { return s.Executable })]
		start := base + addr.Runtime(code.Addr-file.Base)
		mapping := event.Map{Path: "/gone/split", Start: start &^ page, End: (start + addr.Runtime(code.MemSize) + page) &^ page, Offset: code.Offset &^ page}
		mapping.BuildID, _ = hex.DecodeString(file.ID().Code)

		binaries := space.NewBinaries(loader.NewDisk(loader.DiskOptions{}), &locate.Finder{Folders: []*locate.Folder{{Path: store}}})
		region := binaries.Region(&mapping)
		m, err := binaries.Open(region.Owner.(*space.Binary))
		if err != nil || region.Base != base || region.Module == nil {
			t.Fatalf("%s: the base is %v (%v)", linker, region.Base, err)
		}
		if name := m.Lookup(addr.Rel(file.Entry - file.Base)).Real().Function; name != "_start" {
			t.Errorf("%s: the entry point is in %q", linker, name)
		}
		m.Close()
		file.Close()
	}
}

func TestDumpSymsCommand(t *testing.T) {
	program := harness.Program(t, "split")
	store, sym := dumpToStore(t, program)
	text := harness.Output(t, "dump-syms", program)
	id := strings.Fields(text)[3]
	if sym != filepath.Join(store, "split", id, "split.sym") || string(harness.ReadFile(t, sym)) != text {
		t.Errorf("%s is misplaced, or differs from a second dump", sym)
	}
	if out := harness.Output(t, "inspect", sym); !strings.Contains(out, id) || !strings.Contains(out, "STACK CFI") {
		t.Errorf("inspect says:\n%s", out)
	}
	harness.New(t, "dump-syms", sym).Exits(1, "symbol file already")
	harness.New(t, "dump-syms", program, "-o", program).Exits(2, "the binary itself")

	testenv.Output(t, "strip", program)
	harness.WriteFile(t, sym, []byte(strings.Replace(text, "x86_64", "arm", 1)))
	if out := harness.Output(t, "inspect", "--symbol-dir", store, program); strings.Contains(text, "x86_64") && !strings.Contains(out, "it is for arm") {
		t.Errorf("a file for another processor is not refused:\n%s", out)
	}
}
