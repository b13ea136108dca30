package locate

import (
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/binary/object"
)

const testDebugID = "0123456789ABCDEF0123456789ABCDEF0"

func FuzzHeader(f *testing.F) {
	f.Add("\ufeffA: b\r\n# c: d\ne f: g\nh: \x00")
	// The transport checks a request's header before it asks for a proxy.
	accepted := errors.New("accepted")
	transport := &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, accepted }}
	f.Fuzz(func(t *testing.T, text string) {
		header, _ := parseHeader(text)
		request := &http.Request{URL: &url.URL{Scheme: "http", Host: "127.0.0.1"}, Header: header}
		if _, err := transport.RoundTrip(request); !errors.Is(err, accepted) { //nolint:bodyclose // nothing is sent
			t.Error(err)
		}
	})
}

func FuzzServerAddress(f *testing.F) {
	f.Add("https://me:secret@example.org/a b/?token=1")
	f.Add("[::1]:8002")
	f.Fuzz(func(t *testing.T, address string) {
		s, err := newServer(address, limits{}, nil)
		if err != nil {
			return
		}
		if shown := s.address("a/b"); !(Attempt{Path: shown}).Remote() || strings.ContainsAny(shown, "?#") || !strings.HasSuffix(shown, "/a/b") {
			t.Errorf("shown as %q", shown)
		}
	})
}

func FuzzModuleLine(f *testing.F) {
	f.Add("\ufeffMODULE Linux x86_64 " + strings.ToLower(testDebugID) + " app\r\n")
	f.Add("MODULE Linux x86_64 00 app")
	path := filepath.Join(f.TempDir(), "app.sym")
	f.Fuzz(func(t *testing.T, text string) {
		put(t, path, []byte(text))
		if checkBreakpad(path, testDebugID) == nil && !strings.Contains(strings.ToUpper(text), testDebugID) {
			t.Error("took a file without the ID")
		}
	})
}

func FuzzNamesStayInTheFolder(f *testing.F) {
	f.Add("app", testDebugID, "abcd")
	f.Add("../app", testDebugID, "../..")
	f.Add("..", "../../../../../../../../../../../..", "")
	f.Add("..pdb", testDebugID, "")
	root := f.TempDir()
	finder := Finder{DebugDirs: []string{root}, Folders: []*Folder{{Path: root}}}
	f.Fuzz(func(t *testing.T, name, debugID, codeID string) {
		_, attempts := finder.Breakpad(name, debugID)
		if id, err := cleanID(object.ID{Debug: debugID, Code: codeID}); err == nil {
			attempts = append(attempts, finder.Module(Build{Name: name, ID: id}).Attempts...)
		}
		for _, a := range attempts {
			if !strings.HasPrefix(filepath.Clean(a.Path), root+string(filepath.Separator)) {
				t.Errorf("looked at %s", a.Path)
			}
		}
	})
}
