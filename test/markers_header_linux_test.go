package test

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/guest"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

var strictMarkerFlags = []string{"-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror", "-pthread"}

func TestMarkersFromSeveralModules(t *testing.T) {
	t.Parallel()
	source := harness.Source("markers_library.c")
	for _, build := range []string{
		"gcc -std=c11 -O0", "gcc -std=c11 -O2 -flto", "g++ -xc++ -std=c++11 -O2", "clang -std=c11 -O2", "clang++ -xc++ -std=c++11 -O0",
		"gcc -std=c11 -O1 -fsanitize=address,undefined -fno-sanitize-recover=all", "gcc -std=c11 -O1 -fsanitize=thread -Wno-tsan",
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(build)
			compile := func(name string, args ...string) string {
				return testenv.Compile(t, name, words[0], slices.Concat(words[1:], strictMarkerFlags, []string{source}, args)...)
			}
			library := compile("library.so", "-shared", "-fPIC")
			program := compile("program", "-DMAIN", "-xnone", compile("unit.o", "-c"), "-ldl")
			harness.NewProgram(t, program, library).Exits(0)
			wantMarkers(t, harness.Record(t, "--sampler", "perf", "--no-waits", program, library).Profile(), map[string]int{"call": 7, "end": 1})
		})
	}
}

func TestMarkersCompileAway(t *testing.T) {
	t.Parallel()
	object := testenv.Compile(t, "unit.o", "gcc", append([]string{"-std=c11", "-DSKINK_DISABLE", "-c", harness.Source("markers_library.c")}, strictMarkerFlags...)...)
	if symbols := testenv.Output(t, "nm", object); strings.Contains(symbols, "skink") || !strings.Contains(symbols, "mark") {
		t.Errorf("with SKINK_DISABLE, the symbols are:\n%s", symbols)
	}
}

func TestHeaderTakesEveryKindOfText(t *testing.T) {
	t.Parallel()
	source := harness.WriteFile(t, filepath.Join(t.TempDir(), "texts.c"), []byte(`#include "skink.h"
		void f(const char *fixed, char *changing) {
			char array[8] = "x";
			SKINK_INTERVAL("literal", array, NULL); SKINK_INTERVAL(NULL, fixed, changing);
			SKINK_LABEL_TEXT(array); SKINK_LABEL_TEXT(NULL); SKINK_LABEL_TEXT_N(changing, 3);
		}
`))
	for _, build := range []string{"gcc -std=c11", "g++ -xc++ -std=c++11", "clang -std=c11", "clang++ -xc++ -std=c++11"} {
		for _, define := range []string{"-USKINK_DISABLE", "-DSKINK_DISABLE"} {
			words := strings.Fields(build)
			testenv.Compile(t, "texts.o", words[0], slices.Concat(words[1:], strictMarkerFlags, []string{define, "-c", "-I", filepath.Join(testenv.Root(), "include"), source})...)
		}
	}
}

func TestMarkersSpareAProgramWithAFileSizeLimit(t *testing.T) {
	t.Parallel()
	harness.NewProgram(t, harness.Program(t, "markers"), "small-files").Exits(0)
}

var familyMarkers = map[string]int{"parent": 1, "child": 1, "once": 1}

func TestMarkersOfA32BitProcess(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		testenv.Skip(t, testenv.NotAMD64)
	}
	t.Parallel()
	program := testenv.Compile(t, "markers", "i686-linux-gnu-gcc", "-O2", "-static", "-pthread", harness.Source("markers.c"))
	wantMarkers(t, harness.Record(t, program, "family").Profile(), familyMarkers)
}

func recordsMarkers(t *testing.T, b *guest.Batch) {
	programs := []string{install(t, b, b.Machine, "markers")}
	if b.GOARCH == guest.ARM64.GOARCH {
		programs = append(programs, install(t, b, guest.ARM, "markers"))
	}
	for _, program := range programs {
		b.Add(filepath.Base(program), guest.Command{
			Args:   []string{"skink", "record", "-s", "-r", "100", program, "family"},
			Nobody: true, Sysctls: map[string]string{"kernel.perf_event_paranoid": "2"}, Fetch: []string{"profile.json.gz"},
		}, func(t *testing.T, result guest.Result) {
			wantMarkers(t, guestRecording(t, result).Profile(), familyMarkers)
		})
	}
}
