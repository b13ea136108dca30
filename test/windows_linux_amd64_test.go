package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv/foreign"
	"github.com/skink-profiler/skink/test/testenv/wine"
)

func TestWindowsBuildUnderWine(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "é and spaces")
	built, err := harness.Build(dir, "GOOS=windows", "GOARCH=amd64")
	exe := built + ".exe"
	if err == nil {
		err = os.Rename(built, exe)
	}
	if err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) (string, int) {
		cmd := wine.Command(t, exe, args...)
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}

	binary := foreign.Build(t, foreign.WindowsAMD64).Binary
	addresses := []string{"--relative", "0x1010", "0x1400", "0x1900"}
	want := harness.Output(t, append([]string{"symbolize", "-e", binary}, addresses...)...)
	got, status := run(append([]string{"symbolize", "-e", wine.Path(binary)}, addresses...)...)
	if status != 0 || got != want || !strings.Contains(got, "main.cc:") || !strings.Contains(got, "inlined into") {
		t.Errorf("symbolize ends with %d and prints\n%s\nwant\n%s", status, got, want)
	}

	store := filepath.Join(dir, "store")
	got, status = run("dump-syms", wine.Path(binary), "--store", wine.Path(store))
	stored, _ := filepath.Glob(filepath.Join(store, "program.pdb", "*", "program.sym"))
	if status != 0 || len(stored) != 1 || string(harness.ReadFile(t, stored[0])) != harness.Output(t, "dump-syms", binary) {
		t.Errorf("dump-syms ends with %d, prints %q, and stores %q unlike on Linux", status, got, stored)
	}

	if got, status := run("doctor"); status != 0 || !strings.Contains(got, "records on Linux only") || !strings.Contains(got, "minidumps") {
		t.Errorf("doctor ends with %d and prints\n%s", status, got)
	}
	for _, args := range [][]string{{"record", "--", "cmd"}, {"backtrace", "-p", "4"}} {
		if got, status := run(args...); status != 1 || !strings.Contains(got, "on Linux") {
			t.Errorf("%q ends with %d and prints %q", args, status, got)
		}
	}
}
