package test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// alignedZip stores files on page boundaries, as zipalign does, and returns where each one starts.
func alignedZip(t *testing.T, paths ...string) (archive []byte, offsets []string) {
	t.Helper()
	const page, headerSize = 64 << 10, 30
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, path := range paths {
		data := harness.ReadFile(t, path)
		header := &zip.FileHeader{Name: "lib/" + filepath.Base(path), CompressedSize64: uint64(len(data)), UncompressedSize64: uint64(len(data))}
		header.Extra = make([]byte, page-1-(out.Len()+headerSize+len(header.Name)-1)%page)
		member, err := w.CreateRaw(header)
		if err == nil {
			_, err = member.Write(data)
		}
		if err != nil || w.Flush() != nil {
			t.Fatal(err)
		}
		offsets = append(offsets, fmt.Sprint(out.Len()-len(data)))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), offsets
}

func TestLibrariesMappedOutOfAnAPK(t *testing.T) {
	t.Parallel()
	library := func(name string, frameSize int) string {
		return testenv.Compile(t, "lib"+name+".so", "gcc", harness.Source("apk.c"), "-O2", "-g", "-shared", "-fPIC", "-nostdlib",
			"-Wl,-e,entry", "-DWORK="+name, fmt.Sprint("-DFRAME=", frameSize))
	}
	archive, offsets := alignedZip(t, library("one", 200), library("two", 1000))
	apk := harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "app.apk"), archive)
	command := append([]string{harness.Program(t, "apk"), apk}, offsets...)
	check := func(r *harness.Recording) {
		t.Helper()
		r.Stacks().WantAtLeast("main;call;entry;one", 10)
		r.Stacks().WantAtLeast("main;call;entry;two", 10)
		if modules := r.Report("--modules"); !strings.Contains(modules, "libone.so") || !strings.Contains(modules, "libtwo.so") {
			t.Errorf("the modules are\n%s", modules)
		}
	}
	check(harness.Record(t, command...))

	perf := harness.NewProgram(t, testenv.Tool(t, "perf"), append([]string{"record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "500",
		"--call-graph", "dwarf,4096", "-o", "perf.data", "--"}, command...)...)
	perf.Exits(0)
	check(importing(t, filepath.Join(perf.Dir, "perf.data")).Recording(0))
}
