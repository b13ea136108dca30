package symbols_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/test/testenv"
)

// callTargets maps each X to where call_X's last direct call goes, by llvm-objdump.
func callTargets(t *testing.T, path string) map[string]addr.File {
	targets := map[string]addr.File{}
	call := regexp.MustCompile(`\t(?:call[lq]|blx?)\t0x(\w+)`)
	for function := range strings.SplitSeq(testenv.Output(t, "llvm-objdump", "-d", "-j", ".text", path), "\n\n") {
		name := regexp.MustCompile(`^\w+ <call_(\w+)>:`).FindStringSubmatch(function)
		if calls := call.FindAllStringSubmatch(function, -1); name != nil && calls != nil {
			targets[name[1]] = hex(t, calls[len(calls)-1][1])
		}
	}
	if len(targets) != 4 {
		t.Fatalf("found the calls %v", targets)
	}
	return targets
}

func TestStubsAreNamedAfterWhatTheyCall(t *testing.T) {
	testenv.Slow(t)
	type variant struct{ linkers, flags string }
	const all = "bfd gold lld mold"
	common := []variant{{all, "-pie"}, {all, "-shared -z now"}}
	for _, tc := range []struct {
		target, binutils string
		variants         []variant
	}{
		{"x86_64-linux-gnu", "x86_64-linux-gnu", []variant{{all, ""}, {"bfd", "-pie -z ibtplt"}, {"lld", "-pie -z force-ibt"}}},
		{"i386-linux-gnu", "i686-linux-gnu", []variant{{all, ""}, {"bfd", "-pie -z ibtplt"}, {"lld", "-pie -z force-ibt"}}},
		{"aarch64-linux-gnu", "aarch64-linux-gnu", []variant{{"bfd lld", "-z force-bti -z pac-plt"}}},
		{"armv7-linux-gnueabihf", "arm-linux-gnueabihf", []variant{{"bfd gold", "-pie --long-plt"}}},
		{"thumbv7-linux-gnueabihf", "arm-linux-gnueabihf", nil},
	} {
		t.Run(tc.target, func(t *testing.T) {
			flags := []string{"--target=" + tc.target, "-fPIC", "-nostdlib", "testdata/plt.c"}
			library := testenv.Compile(t, "lib.so", "clang", slices.Concat(flags, testenv.Linker(t, "lld"), []string{"-DLIBRARY", "-shared"})...)
			program := testenv.Compile(t, "plt.o", "clang", append(flags, "-c")...)
			for _, v := range slices.Concat(common, tc.variants) {
				for linker := range strings.FieldsSeq(v.linkers) {
					t.Run(linker+" "+v.flags, func(t *testing.T) {
						tool := "ld." + linker
						if linker == "bfd" || linker == "gold" {
							tool = tc.binutils + "-" + tool
						}
						path := filepath.Join(t.TempDir(), "plt")
						testenv.Output(t, tool, append(strings.Fields(v.flags), "-o", path, program, library)...)
						checkStubs(t, path)
					})
				}
			}
		})
	}
}

func checkStubs(t *testing.T, path string) {
	m := open(t, path)
	targets := callTargets(t, path)
	for name, target := range targets {
		for _, a := range []addr.File{target, target + 7} {
			if loc := lookup(t, m, a); loc.Real().Function != name+"@plt" || loc.Start > target {
				t.Errorf("%v is %+v, want %s@plt", a, loc, name)
			}
		}
	}
	// With two PLTs, the first entry of .plt is shared and each later one binds one function. An IFUNC's never runs.
	if plt, second := m.File.Section(".plt"), m.File.Section(".plt.sec"); second != nil {
		for at := addr.File(0); uint64(at) < second.Size; at += 16 {
			if got, want := lookup(t, m, plt.Addr+16+at).Real(), lookup(t, m, second.Addr+at).Real(); got != want && want.Function != "chosen@plt" {
				t.Errorf("the lazy half of %v is %v", want, got)
			}
		}
	}
}

func TestStubsOfAStaticProgram(t *testing.T) {
	for _, linker := range []string{"bfd", "gold", "lld", "mold"} {
		checkStubs(t, testenv.Compile(t, "static", "gcc", append(testenv.Linker(t, linker),
			"-static", "-nostdlib", "-DSTATIC", "testdata/plt.c")...))
	}
}
