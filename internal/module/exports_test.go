//go:build linux

package module_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/test/testenv/foreign"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

// Each export is followed by a function that has no name once stripped, and two are nothing but a jump to an import.
const exportsSource = `
#define KEPT __attribute__((noinline, used))
__declspec(dllimport) int rand(void);
__declspec(dllimport) int clock(void);
int puts(const char *);
__declspec(dllexport) int leaf(int x) { return x * x + 3; }
KEPT static int after_leaf(int x) { return x * 7 + 1; }
__declspec(dllexport) int caller(int x) { return puts("") + x; }
KEPT static int after_caller(int x) { return puts("") * x; }
KEPT static int forwards(void) { return rand(); }
KEPT static int forwards_too(void) { return clock(); }
`

func TestPENamesDoNotSpread(t *testing.T) {
	for _, target := range foreign.MinGWTargets {
		t.Run(target.Name, func(t *testing.T) {
			w := newWorkshop(t)
			if err := os.WriteFile(w.path("lib.c"), []byte(exportsSource), 0o644); err != nil {
				t.Fatal(err)
			}
			w.run(target.Triple+"-gcc -Os -g -w -fno-toplevel-reorder -shared -nostdlib -Wl,-e,0 -o whole.dll lib.c -lmsvcrt",
				"llvm-strip -o stripped.dll whole.dll")
			whole, stripped := w.open("whole.dll"), w.open("stripped.dll")
			var addresses []addr.File
			for text, i := whole.File.Section(".text"), uint64(0); i < text.Size; i++ {
				addresses = append(addresses, text.Addr+addr.File(i))
			}
			seen := map[string]bool{}
			for _, answer := range oracle.Ask(t, w.path("whole.dll"), addresses) {
				want, bare := answer.Frames[0], stripped.Resolve(answer.Addr).Real().Function
				seen[bare] = true
				if want.Line == 0 {
					continue
				}
				// LLVM takes any alias from the symbol table. Each line of the source has one function.
				_, rest, _ := strings.Cut(strings.Split(exportsSource, "\n")[want.Line-1], " int ")
				want.Name, _, _ = strings.Cut(rest, "(")
				if got := whole.Resolve(answer.Addr).Real(); got.Function != want.Name || got.Line != want.Line {
					t.Errorf("%v is %v, not %v", answer.Addr, want, got)
				}
				if bare != "" && bare != want.Name && !strings.HasPrefix(want.Name, "forwards") {
					t.Errorf("once stripped, %v in %s is called %s", answer.Addr, want.Name, bare)
				}
			}
			if !seen["leaf"] || !seen["caller"] {
				t.Errorf("the stripped library has only the names %v", seen)
			}
		})
	}
}

// The function after framed has no symbol, as in a library that keeps only its global ones, and fits in what could be padding.
const aliasedSource = `
__attribute__((used)) static int local(int x) { return x + 1; }
int puts(const char *);
int by_number(void) { return puts("") + 1; }
int _renamed(void) { return puts("") + 2; }
asm(".text; .p2align 4; .globl framed, last; .def framed; .scl 2; .type 32; .endef; .seh_proc framed;"
    "framed: pushq %rax; .seh_stackalloc 8; .seh_endprologue; popq %rax; ret; .seh_endproc;"
    "xorl %eax, %eax; ret; .p2align 4; last: ret");
`

func TestPEPrefersItsOwnNamesAndGivesNoneToHiddenCode(t *testing.T) {
	w := newWorkshop(t)
	for name, text := range map[string]string{"lib.c": aliasedSource, "lib.def": "EXPORTS\nby_number @1 NONAME\n\"?alias@@YAHXZ\" = _renamed\n"} {
		if err := os.WriteFile(w.path(name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	w.run(foreign.MinGWAMD64.Triple+"-gcc -O2 -g -w -shared -nostdlib -Wl,-e,0 -o lib.dll lib.c lib.def -lmsvcrt", "llvm-strip -g -o plain.dll lib.dll")
	whole, plain := w.open("lib.dll"), w.open("plain.dll")
	at := map[string]addr.File{}
	for i, s := range whole.File.Symbols().Code() {
		name, _ := whole.File.Symbols().Name(i)
		at[name] = s.Addr
	}
	got := []string{
		whole.Resolve(at["_renamed"]).Real().Function, plain.Resolve(at["by_number"]).Real().Function,
		plain.Resolve(at["framed"] + 2).Real().Function, plain.Resolve(at["framed"] + 3).Real().Function,
	}
	if want := []string{"_renamed", "by_number", "framed", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
