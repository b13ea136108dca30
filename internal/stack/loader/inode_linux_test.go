package loader

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/test/testenv"
)

// folder has two programs, a and b, with the same old time stamp, and a copy of a called prog.
type folder struct {
	*testing.T
	dir    string
	loader *Live
}

func newFolder(t *testing.T) folder {
	f := folder{t, t.TempDir(), NewLive()}
	t.Cleanup(f.loader.Close)
	f.do(`cp "$0" a; cp "$1" b; truncate -s 1M a b; touch -t 200001010000 a b; cp -p a prog`)
	return f
}

func (f folder) do(script string) {
	f.Helper()
	time.Sleep(2 * stampLag())
	defer time.Sleep(2 * stampLag())
	c := exec.Command("sh", "-ec", script, testenv.Tool(f.T, "true"), testenv.Tool(f.T, "false"))
	c.Dir = f.dir
	if out, err := c.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v: %s", script, err, out)
	}
}

// run returns a mapping of prog by a process that has gone.
func (f folder) run() *event.Map {
	f.Helper()
	file, err := os.Open(filepath.Join(f.dir, "prog"))
	if err != nil {
		f.Fatal(err)
	}
	defer file.Close()
	version, _ := versionOf(file.Stat())
	const gone = 1<<31 - 1
	return &event.Map{
		Time: event.Now(), Task: event.Task{PID: gone, TID: gone}, Start: 0x1000, End: 0x2000,
		Path: file.Name(), Inode: version.inode, Generation: uint32(generationOf(file)),
	}
}

// want checks which program a mapping loads as. The empty name is none.
func (f folder) want(m *event.Map, name string) {
	f.Helper()
	got := ""
	if file, _ := f.loader.Load(m); file != nil {
		for _, candidate := range []string{"a", "b"} {
			data, _ := os.ReadFile(filepath.Join(f.dir, candidate))
			if parsed, err := object.Parse(candidate, data); err == nil && parsed.ID() == file.ID() {
				got += candidate
			}
		}
	}
	if got != name {
		f.Errorf("the mapping loads as %q, want %q", got, name)
	}
}

func (f folder) needGenerations() {
	if f.run().Generation == 0 {
		testenv.Missing(f.T, "the temporary folder's file system tells no generations")
	}
}

func TestFileChangedAfterItsMappingIsRefused(t *testing.T) {
	for _, script := range []string{"cp b prog", "cp -p b prog", "rm prog; cp -p b prog"} {
		t.Run(script, func(t *testing.T) {
			f := newFolder(t)
			before := f.run()
			before.Generation = 0
			f.do(script)
			f.want(before, "")
			f.want(f.run(), "b")
			f.want(before, "")
		})
	}
}

// The stamp of a write that follows a mapping can be earlier than the mapping.
func TestFileChangedWithinATickOfItsMappingIsRefused(t *testing.T) {
	f := newFolder(t)
	m := f.run()
	f.do("cp b prog")
	version, _ := versionOf(os.Stat(m.Path))
	m.Time = event.Now() - time.Since(time.Unix(0, version.changed)) + stampLag()/4
	f.want(m, "")
}

func TestGenerationTellsWhatTimeCannot(t *testing.T) {
	f := newFolder(t)
	f.needGenerations()
	other := f.run()
	other.Generation++
	f.want(other, "")
	f.want(f.run(), "a")
	f.want(other, "")
}

func TestHeldFileServesOnlyIfItWasTheSame(t *testing.T) {
	for _, tc := range []struct{ before, after, want string }{
		{":", "rm prog", "a"},
		{":", "rm prog; cp -p b prog", "a"},
		{":", "mv prog elsewhere", "a"},
		{":", "chmod 700 prog", "a"},
		{"cp -p b prog", "rm prog", ""},
		{"cp -p b prog", "cp -p a prog; rm prog", ""},
		{"rm prog; cp -p b prog", "rm prog", ""},
		{"cp -p b prog", ":", "b"},
	} {
		t.Run(tc.before+", run, "+tc.after, func(t *testing.T) {
			f := newFolder(t)
			f.needGenerations()
			f.want(f.run(), "a")
			f.do(tc.before)
			m := f.run()
			f.do(tc.after)
			f.want(m, tc.want)
		})
	}
}

func TestWithoutGenerationsAHeldFileServesOnlyEarlierMappings(t *testing.T) {
	f := newFolder(t)
	run := func() *event.Map {
		m := f.run()
		m.Generation = 0
		return m
	}
	first, second := run(), run()
	f.want(first, "a")
	third := run()
	f.do("rm prog")
	f.want(second, "a")
	f.want(third, "")
}

// The mappings here have device 0, and so differ from stat as those on overlayfs do.
func TestDoubtfulRouteServesAFileThatWasSeen(t *testing.T) {
	f := newFolder(t)
	found := func() bool {
		m := f.run()
		file, _ := f.loader.follow(route{path: m.Path, doubtful: true}, m)
		return file != nil
	}
	if found() {
		t.Error("an inode's number alone was believed")
	}
	if f.want(f.run(), "a"); !found() {
		t.Error("the file that was loaded before is refused")
	}
	if f.do("cp -p b prog"); found() {
		t.Error("another version was believed")
	}
}

func TestFilesInstalledByHandAreNotTheSystems(t *testing.T) {
	if !isSystems("/usr/bin/cc") || isSystems("/usr/local/bin/cc") {
		t.Error("only a package manager's files are safe from cp")
	}
}
