package framedata_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/dumpsyms"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/testenv"
)

func build(t *testing.T, flags ...string) (exe, pdb string) {
	t.Helper()
	stem := filepath.Join(testenv.TempDir(t), "calls")
	testenv.Output(t, "clang", append(flags, "--target=i686-pc-windows-msvc", "-g", "-gcodeview", "-c", "testdata/calls.c", "-o", stem+".o")...)
	testenv.Output(t, "lld-link", "-nodefaultlib", "-entry:main", "-subsystem:console", "-debug", "-out:"+stem+".exe", stem+".o")
	return stem + ".exe", stem + ".pdb"
}

func open(t *testing.T, path string) *module.Module {
	t.Helper()
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	m := module.New(file, nil)
	t.Cleanup(m.Close)
	return m
}

// dumped returns the module that a binary's symbol file makes on its own.
func dumped(t *testing.T, path string) *module.Module {
	t.Helper()
	m := open(t, path)
	var text bytes.Buffer
	if err := dumpsyms.Check(m); err != nil {
		t.Fatal(err)
	}
	if err := dumpsyms.Dump(m, func(int, int) {}).Finish(&text); err != nil {
		t.Fatal(err)
	}
	return fromText(t, text.String())
}

func fromText(t *testing.T, text string) *module.Module {
	t.Helper()
	path := filepath.Join(t.TempDir(), "module.sym")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := module.FromBreakpad(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

type space []*unwind.Region

func (space) Version() uint64 { return 1 }

func (s space) Find(a addr.Runtime) *unwind.Region {
	for _, r := range s {
		if r.Start <= a && a < r.End {
			return r
		}
	}
	return nil
}
