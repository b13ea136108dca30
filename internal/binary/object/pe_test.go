package object

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

const peSource = `
int data = 1;
int imported(int), by_number(int), delayed(int), other(int);
int named(int n) { return imported(n) + by_number(n) + other(n); }
int nameless(int n) { return delayed(n) + 2; }
int __delayLoadHelper2(void) { return 0; }
__attribute__((stdcall)) int helper(int a, int b) __asm__("___delayLoadHelper2@8");
__attribute__((stdcall)) int helper(int a, int b) { return a; }
`

var peMachineNames = map[string]string{"i686": "x86", "x86_64": "x64", "aarch64": "arm64"}

// buildDLL links a library with every kind of export and import.
func buildDLL(t testing.TB, cpu string, flags ...string) string {
	dir := testenv.TempDir(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	for name, text := range map[string]string{
		"a.c":       peSource,
		"a.def":     "EXPORTS\nnamed @5\nalias=named\nnameless @9 NONAME\ndata DATA\nforwarded=other.function\n",
		"early.def": "LIBRARY early\nEXPORTS\nimported\nother\nby_number @7 NONAME\n",
		"late.def":  "LIBRARY late\nEXPORTS\ndelayed\n",
	} {
		if err := os.WriteFile(in(name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	machine := "-machine:" + peMachineNames[cpu]
	for _, name := range []string{"early", "late"} {
		testenv.Output(t, "lld-link", machine, "-def:"+in(name+".def"), "-out:"+in(name+".lib"))
	}
	testenv.Output(t, "clang", "-c", "-w", "-O1", "--target="+cpu+"-pc-windows-msvc", "-o", in("a.o"), in("a.c"))
	testenv.Output(t, "lld-link", append(flags, "-dll", "-noentry", "-def:"+in("a.def"), "-delayload:late.dll", "-out:"+in("a.dll"), in("a.o"), in("early.lib"), in("late.lib"))...)
	return in("a.dll")
}

func namesOf(table SymbolTable) map[string]Symbol {
	all := map[string]Symbol{}
	for i, s := range table.Code() {
		name, _ := table.Name(i)
		all[name] = s
	}
	return all
}

func TestPEMatchesLLVM(t *testing.T) {
	for cpu := range peMachineNames {
		t.Run(cpu, func(t *testing.T) {
			t.Parallel()
			f := open(t, buildDLL(t, cpu, "-debug:full,symtab", `-pdbaltpath:C:\out\é a.pdb`))
			dump := testenv.Output(t, "llvm-readobj", "--file-headers", "--coff-debug-directory", f.Path)
			field := func(pattern string) string { return regexp.MustCompile(pattern).FindStringSubmatch(dump)[1] }
			var size int
			_, _ = fmt.Sscan(field(`SizeOfImage: (\d+)`), &size)
			want := ID{
				Debug: strings.ReplaceAll(field(`PDBGUID: \{(.*)\}`), "-", "") + field(`PDBAge: (\d+)`),
				Code:  fmt.Sprintf("%08s%x", field(`TimeDateStamp: .*\(0x(\w+)\)`), size),
			}
			if f.ID() != want || f.Base.String() != strings.ToLower(field(`ImageBase: (\w+)`)) || !strings.HasSuffix(f.PDBPath(), "é a.pdb") {
				t.Errorf("got %v at %v, with the PDB %q; want %v", f.ID(), f.Base, f.PDBPath(), want)
			}

			symbols, exports := namesOf(f.Symbols()), namesOf(f.Exports())
			if got := slices.Sorted(maps.Keys(exports)); !slices.Equal(got, []string{"Ordinal9", "alias", "named"}) {
				t.Errorf("exports: %q", got)
			}
			listing := testenv.Output(t, "llvm-nm", f.Path)
			for export, name := range map[string]string{"Ordinal9": "nameless", "alias": "named", "named": "named"} {
				if a := exports[export].Addr; a != symbols[name].Addr || !regexp.MustCompile(fmt.Sprintf(`%x T _?%s\n`, uint64(a), name)).MatchString(listing) {
					t.Errorf("%s is at %v, and %s at %v", export, a, name, symbols[name].Addr)
				}
			}
			thunks := map[string]string{"imported": "imported", "other": "other", "Ordinal7": "by_number", "delayed": "delayed"}
			for _, stub := range f.Stubs() {
				if stub.Addr != symbols[thunks[stub.Target]].Addr || !f.InStubSection(stub.Addr+5) {
					t.Errorf("stub %+v", stub)
				}
				delete(thunks, stub.Target)
			}
			if len(thunks) > 0 || f.InStubSection(symbols["named"].Addr) {
				t.Errorf("thunks that were not found: %v", thunks)
			}
		})
	}
}

func TestPEWithoutPDB(t *testing.T) {
	t.Parallel()
	if f := open(t, buildDLL(t, "x86_64")); f.ID().Debug != "" || f.ID().Code == "" || f.PDBPath() != "" || f.Symbols() != nil {
		t.Errorf("got %v, with the PDB %q", f.ID(), f.PDBPath())
	}
	const buildID = "00112233445566778899aabbccddeeff"
	f := open(t, testenv.Compile(t, "a.dll", "x86_64-w64-mingw32-gcc", "-shared", "-nostdlib", "-xc", os.DevNull, "-Wl,--build-id=0x"+buildID))
	if f.ID().Debug != strings.ToUpper(buildID)+"1" || fmt.Sprintf("%x", f.SharedID()) != buildID || f.PDBPath() != "" {
		t.Errorf("got %v, with the PDB %q", f.ID(), f.PDBPath())
	}
}

func TestOldCodeViewRecord(t *testing.T) {
	record := []byte("NB10\x00\x00\x00\x00\x78\x56\x34\x02\x1a\x00\x00\x00a.pdb\x00")
	if id, path, ok := IDFromCodeView(record); id.Debug != "023456781A" || path != "a.pdb" || !ok {
		t.Errorf("got %v, %q", id, path)
	}
	if _, _, ok := IDFromCodeView(record[:15]); ok {
		t.Error("a record that is cut short has an ID")
	}
}

func TestUndecorate(t *testing.T) {
	for name, want := range map[string]string{
		"_f": "f", "_f@8": "f", "@f@12": "f", "f@@16": "f", "_f2": "f2", "__Z1fv": "_Z1fv", "__Z1fi@4": "_Z1fi", "?f@@YAXH@Z": "?f@@YAXH@Z", "@1": "@1",
	} {
		if got := undecorate(name, true); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestBadPEFiles(t *testing.T) {
	t.Parallel()
	good := open(t, buildDLL(t, "x86_64", "-debug:full,symtab")).Bytes()
	header := bytes.Index(good, []byte("PE\x00\x00"))
	patched := func(at int, text string) []byte { return slices.Concat(good[:at], []byte(text), good[at+len(text):]) }
	for want, data := range map[string][]byte{"cut short": good[:header+30], "machine 0x1c4": patched(header+4, "\xc4\x01"), "header is corrupt": patched(header+24, "\x0b\x01")} {
		if _, err := Parse("a.dll", data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := Parse("a.exe", patched(header, "NE")); !errors.Is(err, ErrUnknownFormat) {
		t.Errorf("a 16-bit program: %v", err)
	}
	if f, err := Parse("a.dll", good[:len(good)/2]); err != nil || f.Damage == nil {
		t.Errorf("half a file is not noted as damaged: %v", err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for size := range 1000 {
		readEverything(t, good[:size*len(good)/1000])
		data := slices.Clone(good)
		for range 20 {
			data[random.IntN(len(data))] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
		}
		readEverything(t, data)
	}
}

func FuzzPE(f *testing.F) {
	for cpu := range peMachineNames {
		f.Add(slices.Clone(open(f, buildDLL(f, cpu, "-debug:full,symtab")).Bytes()))
	}
	f.Fuzz(readEverything)
}
