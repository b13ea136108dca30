package foreign

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

type build struct {
	options
	t      testing.TB
	target Target
}

// packageDir holds this file, and the program's sources under testdata.
func packageDir() string { return filepath.Join(testenv.Root(), "test", "testenv", "foreign") }

// fixedUnits are linked directly, ahead of the units of templates.
var fixedUnits = []string{"main", "frames", "runtime"}

func (b *build) files(dir string) Program {
	p := Program{Dir: dir, Binary: filepath.Join(dir, "program.exe"), Archive: filepath.Join(dir, "libarchived.a")}
	for _, name := range fixedUnits {
		p.Objects = append(p.Objects, filepath.Join(dir, name+".o"))
	}
	for unit := range b.units {
		p.Objects = append(p.Objects, filepath.Join(dir, fmt.Sprintf("unit%d.o", unit)))
	}
	switch b.target.Toolchain {
	case Apple:
		p.Binary = filepath.Join(dir, "program")
		p.DSYM = p.Binary + ".dSYM"
		p.Debug = filepath.Join(p.DSYM, "Contents", "Resources", "DWARF", "program")
	case MSVC:
		p.Debug = filepath.Join(dir, "program.pdb")
	case MinGW:
		p.Debug = p.Binary
	}
	return p
}

// run builds in dir. The sources are copied there, so the paths in the debug information stay valid.
func (b *build) run(dir string) {
	b.t.Helper()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(packageDir(), "testdata"))); err != nil {
		b.t.Fatal(err)
	}
	p := b.files(dir)
	var units strings.Builder
	for unit, object := range p.Objects[len(fixedUnits):] {
		fmt.Fprintf(&units, "X(%d)", unit)
		b.compileUnit(dir, "unit", object, fmt.Sprint("-DUNIT=", unit), fmt.Sprint("-DCOPIES=", b.copies))
	}
	for i, name := range fixedUnits {
		b.compileUnit(dir, name, p.Objects[i], "-DUNITS(X)="+units.String())
	}
	member := filepath.Join(dir, "archived.o")
	b.compileUnit(dir, "archived", member)
	testenv.Output(b.t, "llvm-ar", "rcsU", p.Archive, member)
	if err := os.Remove(member); err != nil {
		b.t.Fatal(err)
	}
	b.linkProgram(p)
}

func (b *build) compiler() string {
	if b.target.Toolchain == MinGW {
		return b.target.Triple + "-g++"
	}
	return "clang++"
}

func (b *build) compileUnit(dir, name, object string, defines ...string) {
	b.t.Helper()
	args := []string{"-c", "-std=c++17", "-O2", "-g", "-fno-rtti", "-fno-stack-protector", "-o", object, filepath.Join(dir, name+".cc")}
	switch b.target.Toolchain {
	case Apple:
		args = append(args, "--target="+b.target.Triple, "-nostdinc")
	case MSVC:
		args = append(args, "--target="+b.target.Triple, "-nostdinc", "-gcodeview", "-ffunction-sections")
	case MinGW:
	}
	testenv.Output(b.t, b.compiler(), slices.Concat(args, defines, b.compile)...)
}

func (b *build) linkProgram(p Program) {
	b.t.Helper()
	inputs := slices.Concat(p.Objects, []string{p.Archive}, b.link)
	switch b.target.Toolchain {
	case Apple:
		// The C++ runtime is left to the loader, which gives the program stubs.
		cpu, _, _ := strings.Cut(b.target.Triple, "-")
		testenv.Output(b.t, "ld64.lld", append([]string{
			"-arch", cpu, "-platform_version", "macos", "11.0", "11.0", "-undefined", "dynamic_lookup", "-o", p.Binary,
		}, inputs...)...)
		testenv.Output(b.t, "dsymutil", p.Binary, "-o", p.DSYM)
	case MSVC:
		testenv.Output(b.t, "lld-link", append([]string{
			"-nodefaultlib", "-entry:main", "-subsystem:console", "-debug", "-opt:ref,noicf", "-out:" + p.Binary, "-pdb:" + p.Debug,
		}, inputs...)...)
	case MinGW:
		testenv.Output(b.t, b.compiler(), append([]string{"-static", "-o", p.Binary}, inputs...)...)
	}
}
