package locate

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/binary/object"
)

func TestSymbolPathSyntax(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "",
		"/a b \r\n;; \"/c\"":        "/a b, /c",
		"srv*https://h/s":           "https://h/s",
		"SRV**https://me:pw@h/?t=1": "https://h",
		"srv*/near*/far*http://h":   "/near, /far, http://h into /near",
		`symsrv*C:\x\SymSrv.dll*C:\cache*\\host\share*http://h`:              "http://h",
		"srv*http://a;cache*/c;srv*http://b;srv*/d*http://e;cache*;http://f": "http://a, /c, http://b into /c, /d, http://e into /d, http://f",
		"symsrv*other.dll*http://h;/a":                                       "/a, entry 1 names a library other than symsrv.dll",
		"/a;svr*http://h":                                                    "/a, entry 2 has a *",
		"srv*ftp://me:pw@h":                                                  "entry 1 is no http or https URL",
	} {
		path, mistakes := ParseSymbolPath(text)
		var parts []string
		for _, s := range path {
			parts = append(parts, strings.TrimSuffix(fmt.Sprint(s, " into ", s.keep), " into "))
		}
		for _, err := range mistakes {
			parts = append(parts, err.Error())
		}
		if got := strings.Join(parts, ", "); !strings.HasPrefix(got, want) || mistakes == nil && got != want || strings.Contains(got, "pw") {
			t.Errorf("%q is read as %q", text, got)
		}
	}
}

func FuzzSymbolPath(f *testing.F) {
	f.Add(`cache*/c;symsrv*symsrv.dll*C:\a*/b*https://me:pw@h/s;/d`)
	f.Fuzz(func(t *testing.T, text string) {
		path, _ := ParseSymbolPath(text)
		for _, s := range path {
			if (s.server == nil) == (s.folder == "") || strings.ContainsAny(s.folder+s.keep, "*;") {
				t.Errorf("an entry is %+v", s)
			}
		}
	})
}

func FuzzWindowsNamesStayInTheirFolders(f *testing.F) {
	for _, name := range []string{"a.pdb", "..a.pdb", `..\a.pdb`, "../a.dll", "..", "é"} {
		f.Add(name, "5f00aa11b000", `C:\..\..\a/../../b.pdb`)
		f.Add(name, "../../../..", `\\host\share\a.pdb`)
	}
	root := f.TempDir()
	inner := filepath.Join(root, "inner")
	finder := Finder{DebugDirs: []string{}, Sysroot: inner, Folders: []*Folder{{Path: inner}}, SymbolPath: SymbolPath{{folder: inner}}}
	f.Fuzz(func(t *testing.T, name, codeID, path string) {
		put(t, filepath.Join(inner, twoTierMark), nil)
		if drive, _, _ := cutDrive(path); drive == 'Z' || strings.HasPrefix(path, "/") {
			path = "" // these are paths of this machine
		}
		for _, id := range []object.ID{{Debug: testDebugID, Code: codeID}, {Code: codeID}} {
			b := Build{Name: name, DebugName: name, DebugPath: path, ID: id}
			if _, err := b.Clean(); err != nil {
				continue
			}
			for _, a := range finder.Module(b).Attempts {
				if !strings.HasPrefix(filepath.Clean(a.Path)+"/", inner+"/") {
					t.Errorf("looked at %s", a.Path)
				}
			}
		}
	})
}

func FuzzPointer(f *testing.F) {
	f.Add("PATH:\\\\host\\share\\a.pdb\r\n")
	f.Add("MSG: gone")
	f.Add("../store_test.go")
	f.Fuzz(func(t *testing.T, text string) {
		if target, err := new(Finder).follow(text, "/store"); err == nil && !filepath.IsAbs(target) {
			t.Errorf("it leads to %q", target)
		}
	})
}

func TestSourceComesOnlyFromBelowItsServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "got ", r.RequestURI) }))
	defer server.Close()
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("another server is asked for %s", r.URL) }))
	defer other.Close()
	servers, err := NewServers(Remotes{Source: []string{server.URL + "/repo?token=1"}}, nil, new(warnings))
	if err != nil {
		t.Fatal(err)
	}
	defer servers.Close()
	for address, want := range map[string]string{
		server.URL + "/repo/a b.c?v=1 2":  "got /repo/a%20b.c?v=1%202&token=1",
		server.URL + "/repository/a.c":    "",
		server.URL + "/repo/../a.c":       "",
		server.URL + "/repo/%2e%2e%2fa.c": "",
		other.URL + "/repo/a.c":           "",
		server.URL + "@" + strings.TrimPrefix(other.URL, "http://") + "/repo/a.c": "",
	} {
		if text, err := (&Finder{Servers: servers}).SourceAt(address); string(text) != want || (err == nil) != (want != "") {
			t.Errorf("%s gives %q, %v", address, text, err)
		}
	}
}
