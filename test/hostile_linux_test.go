package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// In these tests root records a program of another user's, which works in a folder of its own.
const stranger = 65534

// lair returns a folder of the stranger's, and one of root's that must keep just its file, called "kept".
func lair(t *testing.T) (theirs, roots string) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Missing(t, "it is about what root does")
	}
	top := testenv.TempDir(t)
	theirs, roots = filepath.Join(top, "theirs"), filepath.Join(top, "roots")
	for _, err := range []error{os.Mkdir(theirs, 0o755), os.Chown(theirs, stranger, stranger), os.Mkdir(roots, 0o755)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	kept := harness.WriteFile(t, filepath.Join(roots, "kept"), []byte("root's"))
	before, _ := os.Stat(roots)
	t.Cleanup(func() {
		wantFiles(t, roots, "kept")
		if after, _ := os.Stat(roots); string(harness.ReadFile(t, kept)) != "root's" || !after.ModTime().Equal(before.ModTime()) {
			t.Error("root's folder was written to")
		}
	})
	return theirs, roots
}

// asStranger is a command that runs a script in dir.
func asStranger(t *testing.T, dir, script string, args ...string) []string {
	return append([]string{testenv.Tool(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-ec", `cd "$0"; ` + script, dir}, args...)
}

func TestHostileOutputIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, script, output, mention string }{
		{"link to a file", `ln -s "$1/kept" p`, "p", "is a link of user 65534"},
		{"dangling link", `ln -s "$1/new" p`, "p", "is a link of user 65534"},
		{"link to a folder", `ln -s "$1" out`, "out/kept", "is a link of user 65534"},
		{"link to a device", `ln -s /dev/null p`, "p", "is a link of user 65534"},
		{"FIFO", `mkfifo p`, "p", "is a FIFO of user 65534"},
		{"link that stays at home", `mkdir real; ln -s real out`, "out/p", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			theirs, roots := lair(t)
			command := asStranger(t, theirs, c.script, roots)
			harness.NewProgram(t, command[0], command[1:]...).Exits(0)
			harness.NewRecord(t, "-o", filepath.Join(theirs, c.output), "true").Exits(min(len(c.mention), 1), c.mention)
		})
	}
}

func TestHostileSwapDuringTheRecordingLeadsNowhere(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, script, mention string
		status                int
	}{
		{"the folder", `mv out was; ln -s "$1" out`, "The profile is in", 1},
		{"the file and its journal", `ln -s "$1/kept" out/kept; ln -s "$1/new" out/kept.journal`, "Saved", 0},
		{"FIFOs", `mkfifo out/kept out/kept.journal`, "Saved", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			theirs, roots := lair(t)
			command := asStranger(t, theirs, "mkdir out")
			harness.NewProgram(t, command[0], command[1:]...).Exits(0)
			const awaitJournal = `; until [ -f was/kept.journal -o -f out/kept.journal -a ! -L out/kept.journal -o -f out/kept.journal.2 ]; do sleep 0.1; done`
			args := append([]string{"-o", filepath.Join(theirs, "out", "kept"), "--"}, asStranger(t, theirs, c.script+awaitJournal, roots)...)
			harness.NewRecord(t, args...).Exits(c.status, c.mention)
		})
	}
}

// Every path that the program states leads to a FIFO or a device, and its name is a path too.
func TestHostilePathsAreNotOpened(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]uint32{"FIFO": unix.S_IFIFO, "device": unix.S_IFCHR} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			theirs, roots := lair(t)
			at := func(name string) string { return filepath.Join(theirs, name) }
			place(t, harness.Source("spin.h"), theirs, "spin.h")
			source := place(t, harness.Source("work.c"), theirs, "work.c")
			for program, flag := range map[string]string{"plain": "-g", "split": "-gsplit-dwarf", "linked": "-g"} {
				testenv.Output(t, "gcc", "-O2", "-g", flag, "-o", at(program), source)
			}
			testenv.Output(t, "objcopy", "--only-keep-debug", at("linked"), at("linked.debug"))
			testenv.Output(t, "objcopy", "--strip-debug", "--add-gnu-debuglink="+at("linked.debug"), at("linked"))
			traps, _ := filepath.Glob(at("*.dwo"))
			traps = append(traps, at("split.dwp"), at("linked.debug"), at("spin.h"), source, at("trap"))
			for _, trap := range traps {
				_ = os.Remove(trap)
				if err := unix.Mknod(trap, mode|0o666, int(unix.Mkdev(1, 5))); err != nil { // a /dev/zero of our own
					testenv.Missing(t, "cannot make a %s: %v", name, err)
				}
			}
			wasOpened := testenv.WatchOpens(t, traps...)
			const script = `printf ../roots/new >/proc/$$/comm; ./plain 40; ./split 40; ./linked 40
				cp plain gone; ./gone 40 & sleep 0.02; ln -sf trap gone; wait; ln -sf "$1/kept" split`
			r := harness.Record(t, append([]string{"--embed-source", "--"}, asStranger(t, theirs, script, roots)...)...)
			r.Stacks().WantTime("main;work", 160)
			if lines := harness.New(t, "report", "--lines", "spin", r.Path).Finish(); !strings.Contains(lines.Stdout+lines.Stderr, "spin.h") {
				t.Errorf("the source was not looked for: %+v", lines)
			}
			if wasOpened() {
				t.Errorf("a %s was opened", name)
			}
		})
	}
}

func TestFIFOAsCommandIsRefused(t *testing.T) {
	t.Parallel()
	path := filepath.Join(testenv.TempDir(t), "fifo")
	if err := unix.Mkfifo(path, 0o755); err != nil {
		t.Fatal(err)
	}
	harness.NewRecord(t, path).Exits(1, path, "not a regular file")
}
