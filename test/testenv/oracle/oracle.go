// Package oracle compares a symbolicator's answers with llvm-symbolizer's.
//
// Only tests and benchmarks import it. It imports nothing that it judges.
package oracle

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/test/testenv"
)

const (
	// SampleSize is how many addresses a comparison should take.
	SampleSize = 2000
	// requiredShare of the answers must be equal.
	requiredShare = 0.998
)

// Frame is one step of an inline chain. What is unknown is zero.
type Frame struct {
	Name string `json:"FunctionName"`
	File string `json:"FileName"`
	Line uint32
}

// Answer is llvm-symbolizer's chain for an address: innermost first, never empty,
// with mangled names. The last name comes from the symbol table if that has one.
type Answer struct {
	Addr   addr.File `json:"-"`
	Frames []Frame   `json:"Symbol"`
}

// Open opens a binary for the length of the test.
func Open(t testing.TB, path string) *object.File {
	t.Helper()
	f, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

// SystemDebugFile returns the path of the debug file that a Debian package
// installs for the first library that matches a pattern.
func SystemDebugFile(t testing.TB, pattern, debianPackage string) string {
	t.Helper()
	libraries, _ := filepath.Glob(pattern)
	for _, library := range libraries {
		if id := Open(t, library).ID().Code; len(id) > 2 {
			path := filepath.Join("/usr/lib/debug/.build-id", id[:2], id[2:]+".debug")
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
	}
	testenv.Missing(t, "%s is not installed; `make setup` installs it", debianPackage)
	return ""
}

// Addresses picks n addresses evenly from a binary's executable sections, the same ones each time.
func Addresses(t testing.TB, f *object.File, n int) []addr.File {
	t.Helper()
	var code []*object.Section
	var total uint64
	for _, s := range f.Sections {
		if s.Executable {
			code, total = append(code, s), total+s.Size
		}
	}
	if total == 0 {
		t.Fatalf("%s has no code", f.Path)
	}
	random := rand.New(rand.NewPCG(1, 2))
	picked := make([]addr.File, n)
	for i := range picked {
		into, rest := random.Uint64N(total), code
		for ; into >= rest[0].Size; rest = rest[1:] {
			into -= rest[0].Size
		}
		picked[i] = rest[0].Addr + addr.File(into)
	}
	return picked
}

// Ask runs llvm-symbolizer, with any further flags, on the binary at path.
func Ask(t testing.TB, path string, addresses []addr.File, flags ...string) []Answer {
	t.Helper()
	args := append([]string{"--output-style=JSON", "--no-demangle", "--no-debuginfod", "--obj=" + path}, flags...)
	for _, a := range addresses {
		args = append(args, a.String())
	}
	var answers []Answer
	if err := json.Unmarshal([]byte(testenv.Output(t, "llvm-symbolizer", args...)), &answers); err != nil {
		t.Fatalf("llvm-symbolizer's output: %v", err)
	}
	if len(answers) != len(addresses) {
		t.Fatalf("llvm-symbolizer gave %d answers for %d addresses", len(answers), len(addresses))
	}
	for i := range answers {
		if answers[i].Addr = addresses[i]; len(answers[i].Frames) == 0 {
			t.Fatalf("llvm-symbolizer cannot read %s", path)
		}
	}
	return answers
}

// SameName decides whether two names of a frame agree.
type SameName func(ours, llvm string, inlined bool) bool

// Compare fails the test unless lookup gives the same files, lines and inline
// chains for 99.8% of the answers. It compares names only if sameName is set.
func Compare(t testing.TB, answers []Answer, lookup func(addr.File) []Frame, sameName SameName) {
	t.Helper()
	const shownDifferences = 5
	var equal, withLine, withInlines int
	for i, want := range answers {
		if got := lookup(want.Addr); sameChain(got, want.Frames, sameName) {
			equal++
		} else if i-equal < shownDifferences {
			t.Logf("%v:\nskink: %v\nLLVM:  %v", want.Addr, got, want.Frames)
		}
		if want.Frames[0].Line != 0 {
			withLine++
		}
		if len(want.Frames) > 1 {
			withInlines++
		}
	}
	t.Logf("%d of %d equal; %d have a line, %d are inlined", equal, len(answers), withLine, withInlines)
	if withLine == 0 {
		t.Error("llvm-symbolizer knows no line, so the comparison shows nothing")
	}
	if float64(equal) < requiredShare*float64(len(answers)) {
		t.Errorf("fewer than %.1f%% of the answers equal llvm-symbolizer's", 100*requiredShare)
	}
}

func sameChain(got, want []Frame, sameName SameName) bool {
	if len(got) == 0 {
		got = []Frame{{}}
	}
	if len(got) != len(want) {
		return false
	}
	for i, w := range want {
		g := got[i]
		// With no line to go by, LLVM takes a bare file name from the symbol table.
		guessed := g.File == "" && w.Line == 0 && !strings.ContainsAny(w.File, `/\`)
		if g.Line != w.Line || g.File != w.File && !guessed {
			return false
		}
		if sameName != nil && !sameName(g.Name, w.Name, i < len(want)-1) {
			return false
		}
	}
	return true
}
