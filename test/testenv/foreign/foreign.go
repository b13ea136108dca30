// Package foreign cross-links one optimised C++ program for macOS and Windows, for tests and benchmarks.
//
// The program (see testdata) has several translation units, nested inlines, templates, lambdas and a
// function for each shape of stack frame. It needs no SDK.
package foreign

import (
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/test/testenv"
)

// Toolchain is a kind of binary with its kind of debug information.
type Toolchain int

// The toolchains.
const (
	Apple Toolchain = iota // clang and ld64.lld: Mach-O with a debug map and a dSYM
	MSVC                   // clang and lld-link: PE with a PDB
	MinGW                  // g++: PE with DWARF, a COFF symbol table and MinGW's runtime
)

// Target is a system to build for.
type Target struct {
	Name      string // for naming subtests
	Toolchain Toolchain
	Arch      arch.Arch
	Triple    string
}

// The targets.
var (
	MacAMD64     = Target{"mac-amd64", Apple, arch.AMD64, "x86_64-apple-macos11"}
	MacARM64     = Target{"mac-arm64", Apple, arch.ARM64, "arm64-apple-macos11"}
	WindowsX86   = Target{"windows-x86", MSVC, arch.I386, "i686-pc-windows-msvc"}
	WindowsAMD64 = Target{"windows-amd64", MSVC, arch.AMD64, "x86_64-pc-windows-msvc"}
	WindowsARM64 = Target{"windows-arm64", MSVC, arch.ARM64, "aarch64-pc-windows-msvc"}
	MinGWX86     = Target{"mingw-x86", MinGW, arch.I386, "i686-w64-mingw32"}
	MinGWAMD64   = Target{"mingw-amd64", MinGW, arch.AMD64, "x86_64-w64-mingw32"}
)

// The targets of each toolchain.
var (
	AppleTargets = []Target{MacAMD64, MacARM64}
	MSVCTargets  = []Target{WindowsX86, WindowsAMD64, WindowsARM64}
	MinGWTargets = []Target{MinGWX86, MinGWAMD64}
)

// Program holds the absolute paths of a build's files. Unless it was built with [In], they are
// shared with other tests and must not be changed.
type Program struct {
	Dir     string   // holds all of the files below
	Binary  string   // "program" or "program.exe"
	Objects []string // those linked directly
	Archive string   // holds archived.o, which is nowhere else
	DSYM    string   // Apple: the bundle's folder
	Debug   string   // the file with the debug information: the dSYM's DWARF file, the PDB, or Binary
}

// An Option changes a build.
type Option func(*options)

type options struct {
	units, copies int
	compile, link []string
	dir           string
}

// Size sets how many units of templates there are, and how many instances each has. An instance is
// five functions and takes about 50 ms to compile. The default is 2 units of 4.
func Size(units, copies int) Option {
	return func(o *options) { o.units, o.copies = units, copies }
}

// CompilerFlags adds flags after the defaults, which are -O2 -g and the target's own use of frame pointers.
func CompilerFlags(flags ...string) Option {
	return func(o *options) { o.compile = append(o.compile, flags...) }
}

// LinkerFlags adds flags for ld64.lld, lld-link or MinGW's g++.
func LinkerFlags(flags ...string) Option {
	return func(o *options) { o.link = append(o.link, flags...) }
}

// In builds afresh in an existing folder, for a test that changes or removes files.
func In(dir string) Option {
	return func(o *options) { o.dir = dir }
}

// Build returns the program for a target. Builds are kept between packages and runs.
func Build(t testing.TB, target Target, opts ...Option) Program {
	t.Helper()
	b := build{t: t, target: target, options: options{units: 2, copies: 4}}
	for _, opt := range opts {
		opt(&b.options)
	}
	if b.dir != "" {
		b.run(b.dir)
		return b.files(b.dir)
	}
	return b.files(cached(t, target.Name+"-"+b.fingerprint(), b.run))
}

// Universal joins Mach-O files into a universal one called name, in a folder of its own.
func Universal(t testing.TB, name string, slices ...string) string {
	t.Helper()
	out := filepath.Join(testenv.TempDir(t), name)
	testenv.Output(t, "llvm-lipo", append([]string{"-create", "-output", out}, slices...)...)
	return out
}
