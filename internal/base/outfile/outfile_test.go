//go:build unix

package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/test/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// begin creates an output and writes "new" to it.
func begin(t *testing.T, path string) *File {
	t.Helper()
	f, err := Create(path)
	must(t, err)
	t.Cleanup(f.Discard)
	_, err = f.Write([]byte("new"))
	must(t, err)
	return f
}

func existing(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my café.json")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	return path
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func wantAlone(t *testing.T, path string) {
	t.Helper()
	if entries, err := os.ReadDir(filepath.Dir(path)); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v (%v), want only the output", entries, err)
	}
}

func wantMode(t *testing.T, path string, mask, want fs.FileMode) {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	if info.Mode()&mask != want {
		t.Errorf("%s has mode %v, want %v", path, info.Mode(), want)
	}
}

func TestCommitReplacesAtOnce(t *testing.T) {
	path := existing(t)
	f := begin(t, path)
	wantText(t, path, "old")
	must(t, f.Commit())
	f.Discard()
	wantText(t, path, "new")
	wantAlone(t, path)
	wantMode(t, path, fs.ModePerm, 0o600)
}

func TestDiscardKeepsTheOldFile(t *testing.T) {
	path := existing(t)
	f := begin(t, path)
	f.Discard()
	if err := f.Commit(); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Commit after Discard: %v", err)
	}
	wantText(t, path, "old")
	wantAlone(t, path)
}

func TestAKillWouldLeaveNothing(t *testing.T) {
	path := existing(t)
	_, err := Create(path)
	must(t, err)
	wantAlone(t, path)
	if runtime.GOOS == "linux" {
		probe := openUnnamed(filepath.Dir(path))
		if probe == nil {
			testenv.Missing(t, "this file system has no unnamed files")
		}
		probe.Close()
		begin(t, path)
		wantAlone(t, path)
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	path := existing(t)
	f := begin(t, path)
	f.file.Close()
	if _, err := f.Write([]byte("more")); err == nil || f.Commit() == nil {
		t.Error("the failure went unreported")
	}
	wantText(t, path, "old")
	wantAlone(t, path)
}

func TestOutputSurvivesAFailedRename(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	f := begin(t, path)
	must(t, os.Mkdir(path, 0o700))
	_, kept, _ := strings.Cut(fmt.Sprint(f.Commit()), "kept as ")
	wantText(t, kept, "new")
}

func TestNamesRelativeToTheWorkingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"out", "./out2", strings.Repeat("n", 255)} {
		must(t, begin(t, name).Commit())
		wantText(t, name, "new")
	}
}

func TestLinksStayLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("real/deep", 0o700))
	must(t, os.Symlink("real/deep", "folder"))
	must(t, os.Symlink("../target", "real/deep/link"))
	must(t, os.Symlink("folder/link", "first"))
	for range 2 { // the link dangles the first time
		must(t, begin(t, "first").Commit())
		wantText(t, "real/target", "new")
		wantMode(t, "first", fs.ModeType, fs.ModeSymlink)
		wantMode(t, "real/deep/link", fs.ModeType, fs.ModeSymlink)
		must(t, os.WriteFile("real/target", []byte("old"), 0o600))
	}
}

func TestFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	must(t, unix.Mkfifo(path, 0o600))
	f, err := Create(path) // must not wait for the reader
	must(t, err)
	done := make(chan error)
	go func() {
		_, err := f.Write([]byte("new"))
		done <- errors.Join(err, f.Commit())
	}()
	wantText(t, path, "new")
	must(t, <-done)
	wantMode(t, path, fs.ModeType, fs.ModeNamedPipe)
}

func TestDeviceIsNotReplaced(t *testing.T) {
	f, err := Create(os.DevNull)
	must(t, err)
	if f.target != "" {
		t.Fatalf("Commit would replace %s", f.target)
	}
	must(t, f.Commit())
}

// /dev/stdout is such a link, and a shell's >> makes such a descriptor.
func TestDescriptorKeepsItsPosition(t *testing.T) {
	path := existing(t)
	open, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer open.Close()
	link := filepath.Join(t.TempDir(), "stdout")
	must(t, os.Symlink(fmt.Sprint("/dev/fd/", open.Fd()), link))
	must(t, begin(t, link).Commit())
	_, err = open.WriteString("er")
	must(t, err)
	wantText(t, path, "oldnewer")
}

func wantRefusal(t *testing.T, path, want string) {
	t.Helper()
	if _, err := Create(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
		t.Errorf("Create(%q): got %v, want the path and %q", path, err, want)
	}
}

func TestCreateRefusesEarly(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("loop", dir+"/loop"))
	readOnly, err := os.Open(existing(t))
	must(t, err)
	defer readOnly.Close()
	for path, want := range map[string]string{
		"":                                    "empty",
		dir:                                   "it is a folder",
		dir + "/absent/out":                   "create its folder",
		dir + "/absent/":                      "create its folder",
		existing(t) + "/out":                  "not a directory",
		dir + "/loop":                         "symbolic links",
		dir + "/" + strings.Repeat("n", 300):  "too long",
		fmt.Sprint("/dev/fd/", readOnly.Fd()): "not open for writing",
	} {
		wantRefusal(t, path, want)
	}
}

func TestCreateRefusesWithoutPermission(t *testing.T) {
	dir := testenv.TempDir(t)
	if os.Geteuid() == 0 { // root may write anywhere
		self, err := os.ReadFile(os.Args[0])
		must(t, err)
		must(t, os.WriteFile(dir+"/test", self, 0o755))
		cmd := exec.Command(dir+"/test", "-test.run=^"+t.Name()+"$")
		cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("as an ordinary user: %v\n%s", err, out)
		}
		return
	}
	must(t, os.WriteFile(dir+"/protected", nil, 0o444))
	must(t, os.Mkdir(dir+"/closed", 0o555))
	wantRefusal(t, dir+"/protected", "permission denied")
	wantRefusal(t, dir+"/closed/out", "permission denied")
}
