package test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv/foreign"
)

func mustMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("nothing matches %q in:\n%.1500s", pattern, text)
		}
	}
}

func TestForeignDumpReadsBackLikeTheBinary(t *testing.T) {
	for _, target := range slices.Concat(foreign.AppleTargets, foreign.MSVCTargets, foreign.MinGWTargets) {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			p := foreign.Build(t, target)
			sym := filepath.Join(t.TempDir(), "program.sym")
			harness.Output(t, "dump-syms", p.Binary, "-o", sym)
			header := map[foreign.Toolchain]string{
				foreign.Apple: `\AMODULE Mac ARCH [0-9A-F]{32}0 program\nINFO CODE_ID [0-9A-F]{32}$`,
				foreign.MSVC:  `\AMODULE windows ARCH [0-9A-F]{32}1 program.pdb\nINFO CODE_ID [0-9A-F]{12,} program.exe$`,
				foreign.MinGW: `\AMODULE windows ARCH 0{33} program.exe\nINFO CODE_ID [0-9A-F]{12,} program.exe$`,
			}[target.Toolchain]
			text := string(harness.ReadFile(t, sym))
			mustMatch(t, text, strings.Replace(header, "ARCH", target.Arch.String(), 1), "^INLINE 1 ", "^STACK ")

			file, err := object.Open(p.Binary)
			if err != nil {
				t.Fatal(err)
			}
			binary := module.New(file, nil)
			defer binary.Close()
			dump, err := module.FromBreakpad(sym)
			if err != nil {
				t.Fatal(err)
			}
			defer dump.Close()
			if dump.ID.Code != binary.ID.Code || dump.ID.Debug != binary.ID.Debug && target.Toolchain != foreign.MinGW {
				t.Errorf("the ID is %v, want %v", dump.ID, binary.ID)
			}
			if dump.Name() != binary.Name() || dump.DebugName() != binary.DebugName() {
				t.Errorf("the names are %s and %s, want %s and %s", dump.Name(), dump.DebugName(), binary.Name(), binary.DebugName())
			}
			compareNames(t, binary, dump)
			if target == foreign.WindowsX86 { // framedata's tests compare the records
				mustMatch(t, text, `^FUNC \w+ \w+ c .*callee_pops`, `^STACK WIN 4 \w+ \w+ \w+ 0 c 0 0 0 1 \$T0 .raSearch = .* =$`)
			} else {
				compareRows(t, binary, dump)
			}
		})
	}
}

func TestDumpSymsAndInspectTakeEveryKindOfFile(t *testing.T) {
	t.Parallel()
	windows, mac := foreign.Build(t, foreign.WindowsAMD64), foreign.Build(t, foreign.MacARM64)
	store, sym := dumpToStore(t, windows.Binary)
	mustMatch(t, sym, `/program.pdb/[0-9A-F]{33}/program.sym$`)
	mustMatch(t, harness.Output(t, "inspect", sym), `format +Breakpad symbols for windows`, `STACK CFI +\d+ entries`)
	// The binary names its PDB by an absolute path, so that is spoilt.
	alone := harness.WriteFile(t, filepath.Join(t.TempDir(), "renamed.exe"),
		[]byte(strings.ReplaceAll(string(harness.ReadFile(t, windows.Binary)), windows.Dir, strings.Repeat("x", len(windows.Dir)))))
	mustMatch(t, harness.Output(t, "inspect", "--symbol-dir", store, alone),
		`format +PE$`, `PDB +x+/program.pdb$`, `\.pdata +\d+ entries`, `not found .*program.pdb$`, `found .*program.sym: Breakpad symbols`)

	mustMatch(t, harness.New(t, "dump-syms", windows.Debug).Exits(0, "a PDB lacks .pdata").Stdout, `\AMODULE windows x86_64 \w+ program.pdb\nFILE `)
	mustMatch(t, harness.New(t, "dump-syms", mac.DSYM).Exits(0, "a dSYM lacks __unwind_info").Stdout, `\AMODULE Mac arm64 \w+ program$`, `^INLINE `)
	harness.New(t, "dump-syms", foreign.Build(t, foreign.MinGWX86).Binary, "--store", store).Exits(1, "no debug ID", "--build-id")
	mustMatch(t, harness.Output(t, "inspect", foreign.Build(t, foreign.WindowsX86).Debug), `format +PDB$`, `frame data +\d+ entries`)

	universal := foreign.Universal(t, "program", foreign.Build(t, foreign.MacAMD64).Binary, mac.Binary)
	harness.New(t, "dump-syms", universal).Exits(1, "arm64", "x86_64")
	if harness.Output(t, "dump-syms", "--arch", "arm64", "--symbol-dir", mac.Dir, universal) != harness.Output(t, "dump-syms", mac.Binary) {
		t.Error("a slice of a universal binary is dumped unlike the same file alone")
	}
	mustMatch(t, harness.Output(t, "inspect", "--arch", "x86_64", universal),
		`format +Mach-O, universal: x86_64, arm64$`, `architecture +x86_64$`, `__unwind_info +\d+ entries`)
}
