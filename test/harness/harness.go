// Package harness drives the built skink binary as a user would, for the
// end-to-end tests and the benchmark.
//
// It builds skink and the programs in test/programs, records them, validates
// every profile, and turns reports into stacks that a test can weigh.
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

var skink string

// Main is a package's TestMain. It builds skink once, where any user can run it.
func Main(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	// A shell's background job and nohup ignore these, and the tests' programs would inherit that. A handler is not inherited.
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	dir, err := os.MkdirTemp("", "skink-bin")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	if skink, err = Build(dir); err != nil {
		return err
	}
	m.Run() // the test binary exits with this result when TestMain returns
	return nil
}

// Build compiles skink into dir as it ships, and returns its path. env is added to the go command's.
func Build(dir string, env ...string) (string, error) {
	path := filepath.Join(dir, "skink")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path, "./cmd/skink")
	cmd.Dir = testenv.Root()
	cmd.Env = append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build skink: %w\n%s", err, out)
	}
	return path, nil
}

// Skink returns the path of the binary that Main built.
func Skink() string {
	dependOnSources()
	return skink
}

// dependOnSources keeps `go test` from reusing a result after a change to files that only
// compilers read: it watches every folder that a running test lists.
var dependOnSources = sync.OnceFunc(func() {
	root := testenv.Root()
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
})

// Source returns the path of a file in test/programs.
func Source(name string) string { return filepath.Join(testenv.Root(), "test", "programs", name) }

// CFlags optimise as a release does, but keep every call that the source shows on the stack.
var CFlags = []string{"-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"}

// Program builds test/programs/NAME.c with gcc, and returns the path of a file called NAME.
func Program(t testing.TB, name string, flags ...string) string {
	t.Helper()
	args := append(append([]string{Source(name + ".c")}, CFlags...), flags...)
	return testenv.Compile(t, name, "gcc", args...)
}

// ReadFile returns a file's content, or ends the test.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// WriteFile writes a file that any user can read and run, or ends the test. It returns path.
func WriteFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}
