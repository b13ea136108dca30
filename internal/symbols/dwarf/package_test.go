package dwarf_test

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/symbols/dwarf"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

var packageSections = []string{".debug_cu_index", ".debug_info.dwo", ".debug_abbrev.dwo", ".debug_str_offsets.dwo", ".debug_rnglists.dwo", ".debug_str.dwo"}

// onePackage is a .dwp file's sections, parallel to packageSections.
type onePackage [][]byte

func (onePackage) Shared() dwarf.Sections { return nil }

func (p onePackage) Split(_, _ string, accept func(dwarf.Sections) error) {
	_ = accept(func(name string) ([]byte, error) {
		if i := slices.Index(packageSections, name); i >= 0 {
			return p[i], nil
		}
		return nil, nil
	})
}

// packagedProgram returns a sound package, and a function that counts the inlined calls that are found with one.
func packagedProgram(t testing.TB) (sound onePackage, inlined func(*testing.T, onePackage) int) {
	needELF(t)
	object := testenv.Compile(t, "chain.o", "clang", "-O2", "-g", "-gsplit-dwarf", "-c", "testdata/chain.c")
	binary := oracle.Open(t, testenv.Compile(t, "chain", "clang", "-nostdlib", "-static", object))
	dwp := oracle.Open(t, testenv.Compile(t, "chain.dwp", "llvm-dwp", filepath.Join(filepath.Dir(object), "chain.dwo")))
	for _, name := range packageSections {
		data, _ := dwp.Section(name).Data()
		sound = append(sound, bytes.Clone(data))
	}
	var addresses []addr.File
	for i := range addr.File(8) {
		addresses = append(addresses, binary.Entry-16*i)
	}
	return sound, func(t *testing.T, p onePackage) (count int) {
		r := dwarf.NewScattered(sectionsOf(binary), p)
		for _, a := range addresses {
			got, err := r.Lookup(a)
			if err != nil && got.Frames != nil || got.Size != 0 && uint64(a-got.Start) >= got.Size {
				t.Errorf("Lookup(%v) = %v, %v", a, got, err)
			}
			count += max(len(got.Frames)-1, 0)
		}
		return count
	}
}

func TestSurvivesDamagedPackages(t *testing.T) {
	t.Parallel()
	sound, inlined := packagedProgram(t)
	if inlined(t, sound) == 0 || inlined(t, make(onePackage, len(sound))) != 0 {
		t.Fatal("inlined calls must come from the package, and from it alone")
	}
	for i, section := range sound {
		p := slices.Clone(sound)
		for at := range section {
			for _, p[i] = range [][]byte{section[:at], slices.Concat(section[:at], []byte{^section[at]}, section[at+1:])} {
				inlined(t, p)
			}
		}
	}
}

func FuzzPackage(f *testing.F) {
	s, inlined := packagedProgram(f)
	f.Add(s[0], s[1], s[2], s[3], s[4])
	f.Fuzz(func(t *testing.T, index, info, abbrev, strOffsets, rnglists []byte) {
		inlined(t, onePackage{index, info, abbrev, strOffsets, rnglists, s[5]})
	})
}
