package locate

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var testBuildID = []byte{0xab, 0xcd, 0xef, 0x01, 0x23}

// warnings is a Watcher.
type warnings []string

func (*warnings) Progress(int, int64, int64) {}
func (w *warnings) Warn(text string)         { *w = append(*w, text) }

// withDebuginfod returns a Finder with an empty cache, and handler for its only server.
func withDebuginfod(t *testing.T, handler http.HandlerFunc) (*Finder, *warnings) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("DEBUGINFOD_URLS", server.URL)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	warned := new(warnings)
	servers, err := NewServers(Remotes{}, nil, warned)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(servers.Close)
	return &Finder{Servers: servers}, warned
}

func TestDownloadsExecutables(t *testing.T) {
	right, other := newBuild(t, "1", "0xabcdef0123"), newBuild(t, "2", "sha1")
	for refusal, content := range map[string][]byte{"": right.binary, "another build": other.binary, "holds no code": right.debug} {
		finder, _ := withDebuginfod(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/buildid/abcdef0123/executable" {
				t.Errorf("asked for %s", r.URL)
			}
			_, _ = w.Write(content)
		})
		if s := finder.AtHand().Binary("app", testBuildID); s.File != nil {
			t.Error("AtHand went to the network")
		}
		s := finder.Binary("app", testBuildID)
		if refusal != "" {
			if s.File != nil || len(s.Attempts) != 1 || !strings.Contains(s.Attempts[0].Err.Error(), refusal) {
				t.Errorf("want %q, got %v", refusal, s.Attempts)
			}
			continue
		}
		for _, s := range []Search{s, finder.AtHand().Binary("app", testBuildID)} {
			if s.File == nil {
				t.Fatal(s.Attempts)
			}
			s.File.Close()
		}
	}
}

func TestMaxTimeEndsADownloadThatGoesOn(t *testing.T) {
	t.Setenv("DEBUGINFOD_MAXTIME", "1")
	finder, warned := withDebuginfod(t, func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < 300 && r.Context().Err() == nil; i++ {
			_, _ = w.Write(make([]byte, leastProgress))
			time.Sleep(100 * time.Millisecond)
		}
	})
	if s := finder.ByBuildID(testBuildID); s.File != nil || len(*warned) != 1 || !strings.Contains((*warned)[0], "DEBUGINFOD_MAXTIME") {
		t.Errorf("%v, with warnings %q", s.Attempts, *warned)
	}
	if left, _ := filepath.Glob(filepath.Join(string(finder.Servers.debuginfodCache), "*", "*")); left != nil {
		t.Errorf("left %q", left)
	}
}

func TestHeadersFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my héaders")
	put(t, path, []byte("\ufeffauthorization: Bearer a:b\r\n\r\n# Old one: x\r\nMy key: secret\r\nX-Team:  red \r\n"))
	t.Setenv("DEBUGINFOD_HEADERS_FILE", path)
	finder, warned := withDebuginfod(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(r.Header.Get("Authorization") + "|" + r.Header.Get("X-Team")))
	})
	if text, err := finder.Source("/no such/a.c", "abcd", Version{}); string(text) != "Bearer a:b|red" {
		t.Errorf("the server saw %q: %v", text, err)
	}
	if len(*warned) != 1 || !strings.Contains((*warned)[0], "line 4 ") || strings.Contains((*warned)[0], "secret") {
		t.Errorf("warned %q", *warned)
	}
}
