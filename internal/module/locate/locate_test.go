package locate

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/test/testenv"
)

// build is a stripped program with a debug link to app.dbg, and that file.
type build struct{ binary, debug []byte }

func newBuild(t *testing.T, result, buildID string) build {
	source := filepath.Join(t.TempDir(), "app.c")
	put(t, source, []byte("int main(void) { return "+result+"; }"))
	path := testenv.Compile(t, "app", "gcc", "-g", "-Wl,--build-id="+buildID, source)
	testenv.Output(t, "objcopy", "--only-keep-debug", path, path+".dbg")
	testenv.Output(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+path+".dbg", path)
	return build{read(t, path), read(t, path+".dbg")}
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func put(t *testing.T, path string, data []byte) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// search looks for the debug file of a binary that claims to be at path, with root/debug as the system's folder.
func search(t *testing.T, root, path string, binary []byte) Search {
	file, err := object.Parse(path, binary)
	if err != nil {
		t.Fatal(err)
	}
	finder := Finder{DebugDirs: []string{filepath.Join(root, "debug")}}
	s := finder.DebugFile(file, file.ID())
	if s.File != nil {
		t.Cleanup(func() { s.File.Close() })
	}
	return s
}

func TestFindsInEachPlace(t *testing.T) {
	withID, withoutID := newBuild(t, "1", "0xabcdef0123"), newBuild(t, "1", "none")
	for _, tc := range []struct {
		place   string
		needsID bool
	}{
		{"debug/.build-id/ab/cdef0123.debug", true},
		{"my bïn/app.debug", true},
		{"my bïn/app.dbg", false},
		{"my bïn/.debug/app.dbg", false},
		{"debug/ROOT/my bïn/app.dbg", false},
	} {
		for hasID, b := range map[bool]build{true: withID, false: withoutID} {
			root := t.TempDir()
			want := filepath.Join(root, strings.Replace(tc.place, "ROOT", root, 1))
			put(t, want, b.debug)
			s := search(t, root, filepath.Join(root, "my bïn", "app"), b.binary)
			if found := s.File != nil && s.File.Path == want; found != (hasID || !tc.needsID) || slices.ContainsFunc(s.Attempts, Attempt.Refused) {
				t.Errorf("%s, build ID %t: %v", tc.place, hasID, s.Attempts)
			}
		}
	}
}

func TestFollowsALinkToTheBinary(t *testing.T) {
	b, root := newBuild(t, "1", "none"), t.TempDir()
	put(t, filepath.Join(root, "real", "app"), b.binary)
	put(t, filepath.Join(root, "real", "app.dbg"), b.debug)
	if err := os.Symlink("real/app", filepath.Join(root, "link")); err != nil {
		t.Fatal(err)
	}
	if s := search(t, root, filepath.Join(root, "link"), b.binary); s.File == nil {
		t.Error(s.Attempts)
	}
}

func TestRefusesAndGoesOn(t *testing.T) {
	withID, withoutID := newBuild(t, "1", "sha1"), newBuild(t, "1", "none")
	otherID, otherSum := newBuild(t, "2", "sha1"), newBuild(t, "2", "none")
	for _, tc := range []struct {
		build  build
		wrong  []byte
		reason string
	}{
		{withID, otherID.debug, "its build ID is"},
		{withID, otherSum.debug, "its checksum is"},
		{withoutID, otherSum.debug, "its checksum is"},
		{withoutID, otherID.debug, "its checksum is"},
		{withID, withID.debug[:len(withID.debug)/2], "cut short"},
		{withID, withID.binary, "stripped too"},
		{withID, []byte("<html>"), "not an ELF, Mach-O, PE or PDB file"},
	} {
		root := t.TempDir()
		wrong, right := filepath.Join(root, "app.dbg"), filepath.Join(root, ".debug", "app.dbg")
		put(t, wrong, tc.wrong)
		put(t, right, tc.build.debug)
		s := search(t, root, filepath.Join(root, "app"), tc.build.binary)
		i := slices.IndexFunc(s.Attempts, Attempt.Refused)
		if s.File == nil || s.File.Path != right || i < 0 || s.Attempts[i].Path != wrong || !strings.Contains(s.Attempts[i].Err.Error(), tc.reason) {
			t.Errorf("want %q, got %v", tc.reason, s.Attempts)
		}
	}
}

func TestPlacesStayWhereExpected(t *testing.T) {
	finder := new(Finder)
	link := object.DebugLink{Name: "../../etc/secret"}
	got := finder.places(wanted{path: "/no such/app", link: link, hasLink: true})
	if want := []string{"/no such/secret", "/no such/.debug/secret", "/usr/lib/debug/no such/secret"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	got = finder.places(wanted{path: "[vdso]", id: object.ID{Code: "abcd"}, link: link, hasLink: true})
	if want := []string{"/usr/lib/debug/.build-id/ab/cd.debug"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestFindsUnderTheSysroot(t *testing.T) {
	b := newBuild(t, "1", "0xabcdef0123")
	for _, place := range []string{
		"usr/lib/debug/.build-id/ab/cdef0123.debug", "usr/lib/debug/DIR/app.dbg", "DIR/app.dbg", "DIR/.debug/app.dbg", "DIR/app.debug",
	} {
		root := t.TempDir()
		dir := root + "-bin" // starts like the sysroot, and is not in it
		want := filepath.Join(root, strings.Replace(place, "DIR", dir, 1))
		put(t, want, b.debug)
		for _, path := range []string{filepath.Join(dir, "app"), filepath.Join(root, dir, "app")} {
			file, err := object.Parse(path, b.binary)
			if err != nil {
				t.Fatal(err)
			}
			s := (&Finder{Sysroot: root}).DebugFile(file, file.ID())
			if s.File == nil || s.File.Path != want {
				t.Fatalf("%s for %s: %v", place, path, s.Attempts)
			}
			s.File.Close()
		}
	}
}

func TestOnlyTheCompiledSourceIsServed(t *testing.T) {
	dir, kept := t.TempDir(), t.TempDir()
	path := filepath.Join(dir, "a.c")
	if err := errors.Join(os.WriteFile(path, []byte("new"), 0o600), os.WriteFile(filepath.Join(kept, "a.c"), []byte("old"), 0o600)); err != nil {
		t.Fatal(err)
	}
	before, after := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for i, tc := range []struct {
		version     Version
		mapTo, want string
	}{
		{Version{}, "", "new"},
		{Version{checksum.Of([]byte("new")), before}, "", "new"},
		{Version{checksum.Of([]byte("old")), after}, "", ""},
		{Version{checksum.Of([]byte("old")), after}, dir, ""},
		{Version{checksum.Of([]byte("old")), after}, kept, "old"},
		{Version{checksum.Of([]byte("new")), after}, kept, "new"},
		{Version{"", after}, "", "new"},
		{Version{"", before}, "", ""},
		{Version{"", before}, dir, "new"},
		{Version{checksum.Unknown, after}, "", ""},
		{Version{checksum.Unknown, after}, kept, "old"},
	} {
		var finder Finder
		if tc.mapTo != "" {
			finder.SourceMap = []Remap{{dir, tc.mapTo}}
		}
		if text, err := finder.Source(path, "", tc.version); string(text) != tc.want || errors.Is(err, checksum.ErrEdited) != (tc.want == "") {
			t.Errorf("case %d gives %q and %v, want %q", i, text, err, tc.want)
		}
	}
}

func TestSourcesAndSplitFilesUnderTheSysroot(t *testing.T) {
	outer := t.TempDir()
	finder := Finder{Sysroot: filepath.Join(outer, "root")}
	inside := filepath.Join(finder.Sysroot, "no such", "file")
	put(t, inside, []byte("inside"))
	put(t, filepath.Join(outer, "no such", "file"), []byte("outside"))
	for _, name := range []string{"/no such/file", "/../no such/file"} {
		if text, err := finder.Source(name, "", Version{}); string(text) != "inside" {
			t.Errorf("source %s: %q, %v", name, text, err)
		}
		if got := finder.Candidates(name); !slices.Equal(got, []string{inside}) {
			t.Errorf("candidates for %s: %q", name, got)
		}
	}
}
