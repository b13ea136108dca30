package locate

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/binary/object"
)

func byDebugID(name, id string) Build { return Build{DebugName: name, ID: object.ID{Debug: id}} }

func TestByDebugIDInEachLayout(t *testing.T) {
	withID, withoutID := newBuild(t, "1", "0xabcdef0123"), newBuild(t, "1", "none")
	for place, data := range map[string][]byte{
		".build-id/ab/cdef0123.debug": withID.debug,
		"app/ID/app.dbg":              withID.debug,
		"deep/er/app.debug":           withID.debug,
		"bin/app":                     withoutID.binary,
	} {
		file, err := object.Parse(place, data)
		if err != nil {
			t.Fatal(err)
		}
		root, id := t.TempDir(), file.ID().Debug
		put(t, filepath.Join(root, strings.Replace(place, "ID", id, 1)), data)
		finder := Finder{Folders: []*Folder{{Path: root}}}
		if s := finder.Module(byDebugID("app", strings.Repeat("1", 33))); s.File != nil {
			t.Errorf("%s is found by a wrong ID", place)
		}
		s := finder.Module(byDebugID("app", strings.ToLower(id)))
		if s.File == nil {
			t.Fatalf("%s: %v", place, s.Attempts)
		}
		s.File.Close()
	}
}

func TestNamesStayInTheFolder(t *testing.T) {
	root, id := t.TempDir(), strings.Repeat("A", 33)
	put(t, filepath.Join(root, "app.sym"), []byte("MODULE Linux x86_64 "+id+" app\n"))
	if path, _ := (&Finder{Folders: []*Folder{{Path: root}}}).Breakpad("app", id); path == "" {
		t.Fatal("the file is not found even in its own folder")
	}
	finder := Finder{Folders: []*Folder{{Path: filepath.Join(root, "symbols")}}, DebugDirs: []string{}}
	for _, name := range []string{"../app", "..", ".", "", `..\app`, filepath.Join(root, "app"), "a/../../app"} {
		_, attempts := finder.Breakpad(name, id)
		if attempts = append(attempts, finder.Module(byDebugID(name, id)).Attempts...); attempts != nil {
			t.Errorf("%q leads to %v", name, attempts)
		}
	}
	if _, attempts := finder.Breakpad("app", "../../"+id); attempts != nil {
		t.Errorf("an ID leads to %v", attempts)
	}
}

func TestPackageListing(t *testing.T) {
	dir := t.TempDir()
	put(t, filepath.Join(dir, "zlib1g:amd64.list"), []byte("/.\n/lib/libz.so.1\n"))
	put(t, filepath.Join(dir, "libz-other.list"), []byte("/.\n/opt/lib/libz.so.1\n/lib/libz.so.12\n"))
	for path, want := range map[string]string{"/usr/lib/libz.so.1": "zlib1g", "/lib/libz.so": ""} {
		if got := packageListing(dir, path); got != want {
			t.Errorf("%s is in %q, not %q", path, got, want)
		}
	}
}
