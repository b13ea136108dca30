package test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// serveFolder puts a folder on loopback, and counts the requests.
func serveFolder(t *testing.T, dir string) (url string, requests *atomic.Int32) {
	requests, files := new(atomic.Int32), http.FileServer(http.Dir(dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func cabinetOf(t *testing.T, file string) string {
	cabinet := filepath.Join(testenv.TempDir(t), "cabinet")
	testenv.Output(t, "gcab", "--create", "--zip", "--nopath", cabinet, file)
	return cabinet
}

// folderOf makes a folder that has the file on the right of each pair at the path on its left.
func folderOf(t *testing.T, pairs ...string) string {
	dir := testenv.TempDir(t)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		place(t, pairs[1], dir, pairs[0])
	}
	return dir
}

func textFile(t *testing.T, text string) string {
	return harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "text"), []byte(text))
}

func TestPDBsAreFoundInStores(t *testing.T) {
	t.Parallel()
	b := windowsBuild(t, nil)
	exe, key, cabinet := place(t, b.binary, testenv.TempDir(t), b.name), "App.pdb/"+b.debugID+"/", cabinetOf(t, b.debug)
	b.wantUnnamed(t, b.symbolize(t, "", exe), "its PDB, App.pdb, is not beside it", "--windows-symbol-server")
	for layout, dir := range map[string]string{
		"plain":      folderOf(t, key+"App.pdb", b.debug),
		"compressed": folderOf(t, key+"App.pd_", cabinet),
		"two tiers":  folderOf(t, "Ap/"+key+"App.pd_", cabinet, "index2.txt", textFile(t, "")),
	} {
		url, requests := serveFolder(t, dir)
		cache := "SKINK_CACHE_DIR=" + testenv.TempDir(t)
		b.wantNamed(t, layout+" on a server", b.symbolize(t, cache, exe, "--windows-symbol-server", url))
		asked := requests.Load()
		if b.wantNamed(t, layout+" again", b.symbolize(t, cache, exe, "--windows-symbol-server", url)); requests.Load() != asked {
			t.Errorf("%s is fetched twice", layout)
		}
		b.wantNamed(t, layout+" in a symbol folder", b.symbolize(t, "SKINK_CACHE_DIR=off", exe, "--symbol-dir", dir))

		downstream := filepath.Join(testenv.TempDir(t), "my symbols")
		b.wantNamed(t, layout+" through a chain", b.symbolize(t, `_NT_SYMBOL_PATH=C:\nowhere;SRV*C:\cache*`+downstream+"*"+url+";", exe))
		if !bytes.Equal(harness.ReadFile(t, filepath.Join(downstream, key, "App.pdb")), harness.ReadFile(t, b.debug)) {
			t.Errorf("%s: the downstream store has another file", layout)
		}
	}
	for layout, dir := range map[string]string{
		"in another case": folderOf(t, strings.ToLower(key)+"APP.PD_", cabinet),
		"a pointer":       folderOf(t, key+"file.ptr", textFile(t, "PATH:"+b.debug+"\r\n")),
		"no store":        folderOf(t, "symbols/exe/app.pdb", b.debug),
	} {
		b.wantNamed(t, layout, b.symbolize(t, "_NT_ALT_SYMBOL_PATH="+dir, exe))
	}
	another := windowsBuild(t, map[string]string{"note": "another build"})
	b.wantUnnamed(t, another.symbolize(t, "", place(t, another.binary, testenv.TempDir(t), b.name), "--symbol-dir", folderOf(t, key+"App.pdb", b.debug)), "is not beside it or in")
	dir := folderOf(t, key+"file.ptr", textFile(t, "MSG: withdrawn"))
	b.wantUnnamed(t, b.symbolize(t, "", exe, "--symbol-dir", dir), `the store says "withdrawn"`)

	url, _ := serveFolder(t, folderOf(t, key+"App.pd_", textFile(t, string(harness.ReadFile(t, cabinet)[:200]))))
	b.wantUnnamed(t, b.symbolize(t, "", exe, "--windows-symbol-server", url), "App.pd_", "cannot be unpacked")
	b.symbolize(t, "", exe, "--windows-symbol-server", dir).Exits(2, "--symbol-dir")
}

func TestAPDBOfAnotherAgeOrGUIDIsRefused(t *testing.T) {
	t.Parallel()
	b := windowsBuild(t, nil)
	for offset, want := range map[int]string{4: "its GUID is " + b.debugID[:32], 20: "its age is 1, not 2"} {
		image := harness.ReadFile(t, b.binary)
		image[bytes.Index(image, []byte("RSDS"))+offset]++
		exe := harness.WriteFile(t, filepath.Join(folderOf(t, "app.pdb", b.debug), b.name), image)
		b.wantUnnamed(t, b.symbolize(t, "", exe), want, "this build's PDB")

		// A server may answer any request with the one file that it has.
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, b.debug) }))
		downstream := testenv.TempDir(t)
		b.wantUnnamed(t, b.symbolize(t, "_NT_SYMBOL_PATH=srv*"+downstream+"*"+server.URL, place(t, exe, testenv.TempDir(t), b.name)), want)
		server.Close()
		if left, _ := os.ReadDir(downstream); len(left) > 0 {
			t.Errorf("the downstream store keeps %v", left)
		}
	}
}

func TestServeFetchesWindowsCodeAndSource(t *testing.T) {
	t.Parallel()
	const text = "the source\r\n"
	sources, requests := serveFolder(t, folderOf(t, "repo/7f/windows.c", textFile(t, text)))
	mark := filepath.Join(testenv.TempDir(t), "ran")
	index := func(variables string) map[string]string {
		return map[string]string{"srcsrv": "SRCSRV: ini ---\r\nVERSION=2\r\nSRCSRV: variables ---\r\n" + variables +
			"\r\nSRCSRV: source files ---\r\nc:\\build\\windows.c*7f\r\nSRCSRV: end ---\r\n"}
	}
	byURL := windowsBuild(t, index("SRCSRVTRG="+sources+"/repo/%var2%/%fnfile%(%var1%)"))
	byLink := windowsBuild(t, map[string]string{"sourcelink$1": `{"documents":{"C:\\build\\*":"` + sources + `/repo/7f/*"}}`})
	byCommand := windowsBuild(t, index("SRCSRVTRG=%targ%\\a\r\nSRCSRVCMD=touch "+mark))
	local := folderOf(t, "Windows.C", textFile(t, text))
	for _, tc := range []struct {
		knownBuild
		flag, want string
		requests   int32
	}{
		{byURL, "--source-server=" + sources + "/repo", text, 1},
		{byLink, "--source-server=" + sources, text, 1},
		{byURL, "--source", "pass --source-server " + sources + "/", 0},
		{byURL, "--source-server=" + sources + "/rep", "pass --source-server", 0},
		{byURL, "--source-map=c:/BUILD=" + local, text, 0},
		{byCommand, "--source-server=" + sources, "skink runs none", 0},
	} {
		store, _ := serveFolder(t, folderOf(t, "App.pdb/"+tc.debugID+"/App.pdb", tc.debug, "App.exe/"+tc.codeID+"/App.ex_", cabinetOf(t, tc.binary)))
		c := harness.New(t, "serve", "-P", "0", "--windows-symbol-server", store, tc.flag)
		url := c.LaunchUntil("")
		tc.wantServed(t, url)
		var reply struct{ Source, Error string }
		callServer(t, url+"/source/v1", map[string]any{
			"debugName": tc.debugName, "debugId": tc.debugID, "moduleOffset": fmt.Sprintf("%#x", tc.address), "file": tc.file,
		}, &reply, nil)
		if n := requests.Swap(0); !strings.Contains(reply.Source+reply.Error, tc.want) || n != tc.requests {
			t.Errorf("%s: %+v after %d requests", tc.flag, reply, n)
		}
		_ = c.Process.Signal(syscall.SIGTERM)
		c.Exits(0)
	}
	if _, err := os.Stat(mark); err == nil {
		t.Error("the PDB's command was run")
	}
}
