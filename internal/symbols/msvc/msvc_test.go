package msvc

import (
	"errors"
	"flag"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

var namesFile = flag.String("names", "", "also compare the names in this file, one a line, with llvm-undname")

var windowsTriples = []string{"x86_64-pc-windows-msvc", "i686-pc-windows-msvc"}

// compiledNames returns the symbols of a source file, in the order of its object file.
func compiledNames(t testing.TB, source string, flags ...string) []string {
	t.Helper()
	object := testenv.Compile(t, "names.o", "clang++", append([]string{"-c", "-w", source}, flags...)...)
	return strings.Fields(testenv.Output(t, "llvm-nm", "--no-sort", "--just-symbol-name", object))
}

// undname returns what llvm-undname makes of the C++ names that it accepts.
func undname(t *testing.T, names []string) map[string]string {
	t.Helper()
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "?") })
	cmd := exec.Command(testenv.Tool(t, "llvm-undname"))
	cmd.Stdin = strings.NewReader(strings.Join(names, "\n") + "\n")
	out, _ := cmd.Output() // it fails if the last name does
	answers := map[string]string{}
	for paragraph := range strings.SplitSeq(string(out), "\n\n") {
		if name, text, ok := strings.Cut(paragraph, "\n"); ok {
			answers[name] = text
		}
	}
	return answers
}

// compare wants at least so many names, and at most one in a thousand spelled differently.
func compare(t *testing.T, names []string, atLeast int) {
	t.Helper()
	answers, wrong := undname(t, names), 0
	for _, name := range slices.Sorted(maps.Keys(answers)) {
		got, err := Demangle(name, Full)
		if _, shortErr := Demangle(name, Short); got != answers[name] || shortErr != nil {
			if wrong++; wrong <= 10 {
				t.Logf("%s: %v\n got %s\nwant %s", name, errors.Join(err, shortErr), got, answers[name])
			}
		}
	}
	t.Logf("%d of %d names differ", wrong, len(answers))
	if len(answers) < atLeast || wrong > len(answers)/1000 {
		t.Fail()
	}
}

func TestGrammarMatchesLLVM(t *testing.T) {
	for _, triple := range windowsTriples {
		t.Run(triple, func(t *testing.T) {
			compare(t, compiledNames(t, "testdata/grammar.cc", "-std=c++20", "--target="+triple), 200)
		})
	}
}

// MinGW's headers are the ones at hand whose types have Windows's sizes.
func TestStandardLibraryMatchesLLVM(t *testing.T) {
	for _, triple := range windowsTriples {
		t.Run(triple, func(t *testing.T) {
			t.Parallel()
			cpu, _, _ := strings.Cut(triple, "-")
			mingw := cpu + "-w64-mingw32"
			headers := strings.TrimSpace(testenv.Output(t, mingw+"-g++", "-print-file-name=include/c++"))
			source := testenv.Compile(t, "library.ii", "clang++", "-E", "-std=c++17", "--target="+mingw,
				"-nostdinc++", "-isystem", headers, "-isystem", headers+"/"+mingw, "testdata/library.cc")
			compare(t, compiledNames(t, source, "-std=c++17", "--target="+triple,
				"-fno-ms-compatibility", "-fno-ms-extensions", "-fno-delayed-template-parsing"), 700)
		})
	}
}

func TestGivenNamesMatchLLVM(t *testing.T) {
	if *namesFile == "" {
		testenv.Skip(t, testenv.NotAskedFor)
	}
	text, err := os.ReadFile(*namesFile)
	if err != nil {
		t.Fatal(err)
	}
	compare(t, strings.Fields(string(text)), 1)
}

func TestShortReadsLikeItanium(t *testing.T) {
	var want, got []string
	for _, name := range compiledNames(t, "testdata/portable.cc", "--target=x86_64-linux-gnu") {
		if strings.HasPrefix(name, "_Z") {
			want = append(want, name)
		}
	}
	want = strings.Split(strings.TrimSpace(testenv.Output(t, "c++filt", want...)), "\n")
	for _, name := range compiledNames(t, "testdata/portable.cc", "--target="+windowsTriples[0]) {
		if text, err := Demangle(name, Short); err == nil {
			got = append(got, text)
		}
	}
	templateResult := regexp.MustCompile(`^void `)
	for _, text := range want {
		if text = templateResult.ReplaceAllString(text, ""); !slices.Contains(got, text) {
			t.Errorf("%s is not among\n%s", text, strings.Join(got, "\n"))
		}
	}
	if len(want) < 15 {
		t.Errorf("only %d names", len(want))
	}
}

// These have no Itanium counterpart, or llvm-undname does not know them.
func TestShortOfOtherForms(t *testing.T) {
	got := map[string]bool{}
	for _, name := range compiledNames(t, "testdata/grammar.cc", "-std=c++20", "--target="+windowsTriples[0]) {
		text, err := Demangle(name, Short)
		if got[text] = true; err != nil && strings.HasPrefix(name, "?") {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, want := range []string{
		"non-virtual thunk to Multiple::`vector deleting dtor'(unsigned int)",
		"virtual thunk to Virtual::a()",
		"Multiple::`vftable'{for `B'}",
		"`dynamic initializer for 'A::shared''()",
		"in_c::local",
		"values<1, 99, &A::shared>()",
		"values<1.5, Point{1, {2, 3}}>()",
	} {
		if !got[want] {
			t.Errorf("no name reads %s", want)
		}
	}
}

// llvm-undname miscounts after a function, so the source is the truth.
func TestBackReferencesAfterASymbol(t *testing.T) {
	var got []string
	for _, name := range compiledNames(t, "testdata/references.cc", "-std=c++20", "--target="+windowsTriples[0]) {
		for _, style := range []Style{Short, Full} {
			text, _ := Demangle(name, style)
			got = append(got, text)
		}
	}
	for _, want := range []string{
		"after<&function<int>(), First, First>()",
		"after<&Second::operator()(), First, First>()",
		"after<&ns::variable<int>, ns::Kind, First, First>()",
		"void __cdecl after<&struct ns::Kind ns::variable<int>, struct ns::Kind, struct First, struct First>(void)",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%s is not among\n%s", want, strings.Join(got, "\n"))
		}
	}
}

func TestFormsThatClangDoesNotWrite(t *testing.T) {
	for name, want := range map[string]string{
		"??_C@_15ABCDEFGH@?$AAo?$AAk@":      `L"ok"`,
		"?Show@Page@@QE$AAAXPE$AAVText@@@Z": "Page::Show(Text^)",
		"??R<lambda_0f3a>@@QEBA@H@Z":        "<lambda_0f3a>::operator()(int) const",
		"?f@?A0x12ab34cd@@YAXPEAUS@1@@Z":    "(anonymous namespace)::f((anonymous namespace)::S*)",
		"?catch$0@?0??run@app@@YAHH@Z@4HA":  "app::run(int)::catch$0",
		"?f@@$$hYAXXZ":                      "f()",
	} {
		if got, err := Demangle(name, Short); got != want {
			t.Errorf("%s gives %q, %v; want %s", name, got, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	// Each level names the one within it ten times.
	bomb := "H"
	for range 30 {
		bomb = "V?$a@V?$b@" + bomb + "@@" + strings.Repeat("V1@", 9) + "@@"
	}
	for name, text := range map[string]string{
		"long":      "?" + strings.Repeat("a", maxMangled) + "@@3HA",
		"pointers":  "?x@@3" + strings.Repeat("PA", 5000) + "HA",
		"templates": "?" + strings.Repeat("?$", 5000),
		"scopes":    strings.Repeat("?x@?1?", 2000),
		"expanding": "?x@@3" + bomb + "A",
	} {
		for _, style := range []Style{Short, Full} {
			if _, err := Demangle(text, style); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestCutNamesAreRefused(t *testing.T) {
	const name = "??$f@H$1?g@@YAXXZ@?$A@PEBD@ns@@QEAAXP8B@@EBAHAEAY01H@Z0@Z"
	for n := range len(name) + 1 {
		if text, err := Demangle(name[:n], Full); (err == nil) != (n == len(name)) {
			t.Errorf("%s gives %q, %v", name[:n], text, err)
		}
	}
}

func FuzzDemangle(f *testing.F) {
	for _, name := range compiledNames(f, "testdata/grammar.cc", "-std=c++20", "--target="+windowsTriples[0]) {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, style := range []Style{Short, Full} {
			if text, err := Demangle(name, style); (err == nil) == (text == "") || len(text) > 2*maxText {
				t.Errorf("%d bytes, and the error %v", len(text), err)
			}
		}
	})
}
