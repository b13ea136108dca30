//go:build linux

package module_test

import (
	"slices"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

// textAnswers asks llvm-symbolizer about __text. It calls every stub after the last function before them.
func textAnswers(t *testing.T, p foreign.Program) []oracle.Answer {
	f := oracle.Open(t, p.Binary)
	text := f.Section(".text")
	addresses := slices.DeleteFunc(oracle.Addresses(t, f, oracle.SampleSize), func(a addr.File) bool { return uint64(a-text.Addr) >= text.Size })
	return oracle.Ask(t, p.Binary, addresses)
}

func sameMachOName(ours, llvm string, inlined bool) bool {
	return ours == symbols.Demangle(llvm) || sameName(ours, llvm, inlined)
}

func (w workshop) copy(from, to string) {
	w.Helper()
	testenv.Output(w, "cp", "-pr", from, w.path(to))
}

func TestMachOMatchesLLVM(t *testing.T) {
	dwarf5 := []foreign.Option{foreign.CompilerFlags("-gdwarf-5"), foreign.LinkerFlags("-dead_strip", "-fixup_chains")}
	for _, target := range foreign.AppleTargets {
		for name, options := range map[string][]foreign.Option{"DWARF 4": nil, "DWARF 5": dwarf5} {
			t.Run(target.Name+"/"+name, func(t *testing.T) {
				w := newWorkshop(t)
				p := foreign.Build(t, target, options...)
				answers := textAnswers(t, p)
				w.copy(p.Binary, "mapped")
				w.copy(p.DSYM, "program.dSYM")
				testenv.Output(t, "llvm-strip", "-o", w.path("program"), p.Binary)
				for _, name := range []string{"program", "program.dSYM"} {
					m := w.open(name)
					oracle.Compare(t, answers, lookupIn(m), sameMachOName)
					if hint := advice.OnSymbols(m, false); hint != "" {
						t.Errorf("%s: %s", name, hint)
					}
				}
				w.run("rm -r program.dSYM")
				m := w.open("mapped")
				oracle.Compare(t, answers, lookupIn(m), sameMachOName)
				if hint := advice.OnSymbols(m, false); hint != "" || m.DebugSearch().File != nil {
					t.Errorf("the debug map did not answer alone: %s", hint)
				}
				wantChangesComplete(t, m)
			})
		}
	}
}

// wantChangesComplete checks at every byte of code what dump-syms relies on.
func wantChangesComplete(t *testing.T, m *module.Module) {
	changes := map[addr.File]bool{}
	if err := m.Symbols().Changes(func(a addr.File) { changes[a] = true }); err != nil {
		t.Fatal(err)
	}
	text := m.File.Section(".text")
	for a := text.Addr + 1; uint64(a-text.Addr) < text.Size; a++ {
		if !changes[a] && !slices.Equal(m.Resolve(a).Frames, m.Resolve(a-1).Frames) {
			t.Fatalf("the answer changes at %v, which Changes leaves out", a)
		}
	}
}

func TestStrippedMachOHasBoundsAndNoFalseNames(t *testing.T) {
	for _, target := range foreign.AppleTargets {
		t.Run(target.Name, func(t *testing.T) {
			w := newWorkshop(t)
			p := foreign.Build(t, target)
			testenv.Output(t, "llvm-strip", "-S", "-o", w.path("named"), p.Binary)
			testenv.Output(t, "llvm-strip", "-x", "-o", w.path("thinned"), p.Binary)
			testenv.Output(t, "llvm-strip", "-o", w.path("stripped"), p.Binary)
			whole, answers := w.open("named"), textAnswers(t, p)
			for _, answer := range answers {
				if got, want := whole.Resolve(answer.Addr).Real().Function, answer.Frames[len(answer.Frames)-1].Name; !sameMachOName(got, want, false) && !whole.Symbols().HasAliases(whole.Resolve(answer.Addr).Start) {
					t.Fatalf("%v is in %s, not %s", answer.Addr, want, got)
				}
			}
			for _, name := range []string{"thinned", "stripped"} {
				m, unnamed := w.open(name), 0
				for _, answer := range answers {
					got, want := m.Resolve(answer.Addr), whole.Resolve(answer.Addr)
					if got.Real().Function == "" {
						unnamed++
					} else if got.Real() != want.Real() {
						t.Fatalf("%s: %v is in %v, not %v", name, answer.Addr, want.Real(), got.Real())
					}
					if got.Start != want.Start || got.Size != want.Size || got.Size == 0 {
						t.Fatalf("%s: %v lies in %v+%d, not %v+%d", name, answer.Addr, want.Start, want.Size, got.Start, got.Size)
					}
				}
				if unnamed == 0 || unnamed == len(answers) || m.SymbolLevel() != symbols.Exports {
					t.Errorf("%s: %d of %d addresses have no name, at the level %v", name, unnamed, len(answers), m.SymbolLevel())
				}
				stub := m.File.Stubs()[0]
				if got, want := m.Resolve(stub.Addr+1).Real().Function, symbols.Demangle(stub.Target)+"@stub"; got != want {
					t.Errorf("%s: the first stub is called %q, not %q", name, got, want)
				}
			}
		})
	}
}
