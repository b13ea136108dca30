package pdb_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/symbols/pdb"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

func TestLookupMatchesLLVM(t *testing.T) {
	for _, target := range foreign.MSVCTargets {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			program := foreign.Build(t, target)
			compare(t, program.Binary, program.Debug)
		})
	}
}

func compare(t *testing.T, binary, debug string) {
	image, file := oracle.Open(t, binary), oracle.Open(t, debug)
	if file.ID().Debug != image.ID().Debug || file.Arch != image.Arch {
		t.Errorf("the PDB is %v for %v, and its image %v for %v", file.ID(), file.Arch, image.ID(), image.Arch)
	}
	r := pdb.New(file)
	// Asked for linkage names, LLVM gives even the padding between functions that of the symbol before it.
	answers := oracle.Ask(t, binary, oracle.Addresses(t, image, oracle.SampleSize), "--functions=short")
	oracle.Compare(t, answers, func(a addr.File) (frames []oracle.Frame) {
		for _, frame := range lookup(t, r, addr.Rel(a-image.Base)).Frames {
			frames = append(frames, oracle.Frame(frame))
		}
		return frames
	}, func(ours, llvm string, _ bool) bool {
		parameters, ok := strings.CutPrefix(essence(ours), essence(llvm))
		return ok && (parameters == "" || llvm != "" && parameters[0] == '(')
	})
}

// The parameters that come from type records must be those in the mangled names.
func TestSignaturesMatchMangledNames(t *testing.T) {
	t.Parallel()
	program := foreign.Build(t, foreign.WindowsAMD64)
	image, r := oracle.Open(t, program.Binary), pdb.New(oracle.Open(t, program.Debug))
	answers := oracle.Ask(t, program.Binary, oracle.Addresses(t, image, oracle.SampleSize))
	readable, compared := undname(t, answers), 0
	for _, answer := range answers {
		mangled, frames := answer.Frames[len(answer.Frames)-1].Name, lookup(t, r, addr.Rel(answer.Addr-image.Base)).Frames
		want := readable[mangled]
		if want == "" || len(frames) == 0 || strings.Contains(want, "<lambda_") { // mangled names number those
			continue
		}
		if got := frames[len(frames)-1].Name; essence(got) != essence(want) {
			t.Errorf("%s is called %s, want %s", mangled, got, want)
		}
		delete(readable, mangled)
		compared++
	}
	if compared < 20 {
		t.Errorf("compared only %d names", compared)
	}
}

// undname demangles the names in answers.
func undname(t *testing.T, answers []oracle.Answer) map[string]string {
	readable := map[string]string{}
	args := []string{"--no-access-specifier", "--no-calling-convention", "--no-return-type", "--no-member-type"}
	for _, answer := range answers {
		name := answer.Frames[len(answer.Frames)-1].Name
		if _, seen := readable[name]; !seen && strings.HasPrefix(name, "?") {
			readable[name], args = "", append(args, name)
		}
	}
	for pair := range strings.SplitSeq(strings.TrimSpace(testenv.Output(t, "llvm-undname", args...)), "\n\n") {
		name, text, _ := strings.Cut(pair, "\n")
		readable[name] = text
	}
	return readable
}

var (
	noise    = regexp.MustCompile(`\b(class|struct|union|enum|__cdecl|__thiscall)\b| |/[^:]*/`)
	synonyms = strings.NewReplacer("(void)", "()", "__int64", "longlong", "`anonymousnamespace'", "(anonymousnamespace)")
)

// essence removes what differs only in style between two spellings of a name.
func essence(name string) string { return synonyms.Replace(noise.ReplaceAllString(name, "")) }

func lookup(t testing.TB, r *pdb.Reader, a addr.Rel) pdb.Location {
	t.Helper()
	loc, err := r.Lookup(a)
	if err != nil {
		t.Fatalf("Lookup(%v): %v", a, err)
	}
	if loc.Size != 0 && uint32(a-loc.Start) >= loc.Size {
		t.Errorf("Lookup(%v) gives the range %v+%d", a, loc.Start, loc.Size)
	}
	return loc
}
