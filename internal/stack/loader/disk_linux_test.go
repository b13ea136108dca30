package loader

import (
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/test/testenv"
)

// The two builds differ only beyond the 16 bytes that a debug ID holds.
const (
	rightID      = "a1b2c3d4e5f60718293a4b5c6d7e8f90abcdef01"
	wrongID      = "a1b2c3d4e5f60718293a4b5c6d7e8f90abcdef02"
	rightDebugID = "D4C3B2A1F6E51807293A4B5C6D7E8F900"
)

func put(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func library(t *testing.T, buildID string) string {
	t.Helper()
	source := filepath.Join(t.TempDir(), "lib.c")
	put(t, source, "int f(void) { return 1; }")
	data, err := os.ReadFile(testenv.Compile(t, "lib.so", "gcc", "-shared", "-nostdlib", "-Wl,-z,separate-code,--build-id=0x"+buildID, source))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Each way to a library's file takes the right build from wherever it lies, and never another.
func TestNoLoaderUsesAnotherBuild(t *testing.T) {
	const mapped = "/opt/app/lib.so"
	symbolFile := func(buildID string) string {
		return "MODULE Linux " + arch.Host().String() + " " + rightDebugID + " lib.so\nINFO CODE_ID " + strings.ToUpper(buildID) + "\nFUNC 1000 8 0 f\n"
	}
	right, wrong := library(t, rightID), library(t, wrongID)
	buildID, _ := hex.DecodeString(rightID)
	mapping := &event.Map{Start: 0x11000, End: 0x12000, Offset: 0x1000, Path: mapped, BuildID: buildID}
	stored := func(spell func(string) string) func(*locate.Finder) (*module.Module, error) {
		return func(finder *locate.Finder) (*module.Module, error) {
			lib := profile.Lib{Name: "lib.so", Path: mapped, Arch: arch.Host().String(), DebugID: spell(rightDebugID), CodeID: spell(rightID)}
			return NewLibs(DiskOptions{Sysroot: finder.Sysroot}, finder).Open(lib)
		}
	}
	ways := map[string]func(*locate.Finder) (*module.Module, error){
		"recording": func(finder *locate.Finder) (*module.Module, error) {
			binaries := space.NewBinaries(NewDisk(DiskOptions{Sysroot: finder.Sysroot, Finder: finder}), finder)
			return binaries.Open(binaries.Region(mapping).Owner.(*space.Binary))
		},
		"profile in lower case": stored(strings.ToLower),
		"profile in upper case": stored(strings.ToUpper),
		"minidump": func(finder *locate.Finder) (*module.Module, error) {
			listed := []dump.Module{{Path: mapped, DebugID: rightDebugID, CodeID: rightID, Base: 0x10000, End: 0x15000}}
			d := &dump.Process{Arch: arch.Host(), Modules: listed, Image: func(*event.Map) []byte { return nil }}
			binary := NewMinidump(d, MinidumpOptions{Finder: finder}).Region(mapping).Owner.(*space.Binary)
			return binary.Module, binary.Err
		},
	}
	const inRoot, inFolder, inStore = "root" + mapped, "symbols/lib.so", "symbols/lib.so/" + rightDebugID + "/lib.so.sym"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"in place":              {map[string]string{inRoot: right}, inRoot},
		"rebuilt":               {map[string]string{inRoot: wrong, inFolder: wrong}, ""},
		"rebuilt, and kept":     {map[string]string{inRoot: wrong, inFolder: right}, inFolder},
		"a symbol file":         {map[string]string{inRoot: wrong, inStore: symbolFile(rightID)}, inStore},
		"another's symbol file": {map[string]string{inRoot: wrong, inStore: symbolFile(wrongID)}, ""},
	} {
		dir := t.TempDir()
		for path, content := range c.files {
			put(t, filepath.Join(dir, path), content)
		}
		for way, open := range ways {
			m, err := open(&locate.Finder{Sysroot: filepath.Join(dir, "root"), Folders: []*locate.Folder{{Path: filepath.Join(dir, "symbols")}}})
			switch {
			case err == nil && m.File.Path != filepath.Join(dir, c.want):
				t.Errorf("%s, %s: %s was used", name, way, m.File.Path)
			case err != nil && (c.want != "" || !strings.Contains(err.Error(), "another build: its build ID is "+wrongID)):
				t.Errorf("%s, %s: %v", name, way, err)
			}
		}
	}
}

func TestLinksStayInTheSysroot(t *testing.T) {
	dir := t.TempDir()
	root := filepath.Join(dir, "root")
	put(t, filepath.Join(root, "usr/lib/real.so"), library(t, rightID))
	put(t, filepath.Join(dir, "outside.so"), library(t, wrongID))
	for link, target := range map[string]string{"lib": "/usr/lib", "up.so": "../outside.so", "abs.so": filepath.Join(dir, "outside.so"), "loop.so": "loop.so"} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	disk := NewDisk(DiskOptions{Sysroot: root})
	if file, err := disk.Load(&event.Map{Path: "/lib/real.so"}); err != nil || file.ID().Code != rightID {
		t.Errorf("through an absolute link: %v", err)
	}
	// With no build ID to check it by, this machine's file must not pass for the other's.
	for _, path := range []string{"/up.so", "/abs.so", "/loop.so", "/../outside.so", filepath.Join(dir, "outside.so")} {
		if _, err := disk.Load(&event.Map{Path: path}); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestAProcessFileIsAPlainFile(t *testing.T) {
	root := t.TempDir()
	put(t, filepath.Join(root, "tmp/plain"), "text")
	if err := errors.Join(os.Symlink("plain", filepath.Join(root, "tmp/link")), syscall.Mkfifo(filepath.Join(root, "tmp/fifo"), 0o600)); err != nil {
		t.Fatal(err)
	}
	process := NewDisk(DiskOptions{Sysroot: root}).OpenProcess(1, 1)
	for name, opens := range map[string]bool{"plain": true, "link": false, "fifo": false, "none": false} {
		file, err := process.Open("/tmp/" + name)
		if file.Close(); (err == nil) != opens {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// perf pads a short build ID with zeros. A minidump and a binary state theirs whole, so there the zeros count.
func TestOnlyARecordingMayHavePaddedItsBuildID(t *testing.T) {
	short := rightID[:32]
	padded, path := short+"00000000", filepath.Join(t.TempDir(), "lib.so")
	put(t, path, library(t, short))
	buildID, _ := hex.DecodeString(padded)
	mapping := &event.Map{Start: 0x11000, End: 0x12000, Offset: 0x1000, Path: path, BuildID: buildID}
	if _, err := NewDisk(DiskOptions{}).Load(mapping); err != nil {
		t.Errorf("a recording: %v", err)
	}
	lib := profile.Lib{Name: "lib.so", Path: path, Arch: arch.Host().String(), DebugID: rightDebugID, CodeID: padded}
	if _, err := NewLibs(DiskOptions{}, nil).Open(lib); err != nil {
		t.Errorf("a profile: %v", err)
	}
	listed := []dump.Module{{Path: path, DebugID: rightDebugID, CodeID: padded, Base: 0x10000, End: 0x15000}}
	d := &dump.Process{Arch: arch.Host(), Modules: listed, Image: func(*event.Map) []byte { return nil }}
	if binary := NewMinidump(d, MinidumpOptions{Folders: []string{filepath.Dir(path)}}).Region(mapping).Owner.(*space.Binary); binary.Err == nil {
		t.Error("a minidump took it")
	}
	binary, err := object.Parse(strings.TrimSuffix(path, ".so"), []byte(library(t, padded)))
	if err != nil {
		t.Fatal(err)
	}
	put(t, binary.Path+".debug", library(t, short))
	if search := module.New(binary, nil).DebugSearch(); search.File != nil || !slices.ContainsFunc(search.Attempts, locate.Attempt.Refused) {
		t.Errorf("as a debug file: %v", search.Attempts)
	}
}

func TestPastMappingWithoutABuildID(t *testing.T) {
	for script, kept := range map[string]bool{
		":": true, "ln prog cached": true,
		"cp b prog": false, "cp -p b prog": false, "rm prog; cp -p b prog": false, "ln b other; mv other prog": false,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t)
			m, ended := f.run(), time.Now()
			f.do(script)
			options := DiskOptions{MappedBy: func(time.Duration) time.Time { return ended }}
			if _, err := NewDisk(options).Load(m); (err == nil) != kept {
				t.Errorf("loading gives %v", err)
			}

			// The recording may turn out to have gone on for long after the mapping.
			later := time.Now()
			disk := NewDisk(DiskOptions{MappedBy: func(time.Duration) time.Time { return later }})
			file, err := disk.Load(m)
			if later = ended; (err == nil && disk.Verify(file) == nil) != kept {
				t.Errorf("loading gives %v, and then %v", err, disk.Verify(file))
			}

			options.Sysroot = "/"
			if _, err := NewDisk(options).Load(m); err != nil {
				t.Errorf("a file that the user vouches for gives %v", err)
			}
		})
	}
}
