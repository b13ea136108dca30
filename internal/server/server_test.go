package server

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

var ok = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") })

func TestHosts(t *testing.T) {
	local := hosts{names: []string{"localhost"}}
	wide := hosts{names: []string{"localhost", "Symbols.test"}, anyAddress: true}
	for header, want := range map[string][2]bool{
		"127.0.0.1:3000":         {true, true},
		"[::1]:80":               {true, true},
		"LOCALHOST.":             {true, true},
		"192.0.2.1:3000":         {false, true},
		"0.0.0.0:3000":           {false, true},
		"symbols.test:1":         {false, true},
		"localhost.other.test":   {false, false},
		"127.0.0.1.other.test:1": {false, false},
		"":                       {false, false},
	} {
		if got := [2]bool{local.allows(header), wide.allows(header)}; got != want {
			t.Errorf("%q is allowed on loopback and beyond it: %v, want %v", header, got, want)
		}
	}
}

func TestOrigins(t *testing.T) {
	handler := AllowOrigins([]string{FirefoxProfiler}, ok)
	for _, tc := range []struct {
		method, origin string
		status         int
		shared         bool
	}{
		{"POST", "", 200, false},
		{"POST", "http://127.0.0.1:3000", 200, false},
		{"POST", FirefoxProfiler, 200, true},
		{"OPTIONS", FirefoxProfiler, 204, true},
		{"POST", "http://127.0.0.1:3001", 403, false},
		{"POST", FirefoxProfiler + ".other.test", 403, false},
		{"POST", "null", 403, false},
		{"OPTIONS", "https://other.test", 403, false},
	} {
		r, w := httptest.NewRequest(tc.method, "http://127.0.0.1:3000/", nil), httptest.NewRecorder()
		r.Header.Set("Origin", tc.origin)
		r.Header.Set("Access-Control-Request-Headers", "user-agent")
		handler.ServeHTTP(w, r)
		shared := w.Header().Get("Access-Control-Allow-Origin") != ""
		if w.Code != tc.status || shared != tc.shared || strings.Contains(w.Body.String(), "served") != (tc.status == 200) {
			t.Errorf("%+v: %d, %v, %s", tc, w.Code, w.Header(), w.Body)
		}
		if got := w.Header().Get("Access-Control-Allow-Headers"); tc.status == 204 && got != "user-agent" {
			t.Errorf("the preflight allows the headers %q", got)
		}
	}
	for text, want := range map[string]string{
		"HTTPS://Site.test:443/": "https://site.test", "http://localhost:4242": "http://localhost:4242",
		"*": "", "null": "", "site.test": "", "https://site.test/page": "", "https://*.test": "",
	} {
		if got, err := ParseOrigin(text); got != want || (err != nil) != (want == "") {
			t.Errorf("ParseOrigin(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestShutdownLetsARequestFinish(t *testing.T) {
	s, err := Listen(Loopback, 0)
	if err != nil {
		t.Fatal(err)
	}
	closed := make(chan struct{})
	s.listener = closeWatcher{s.listener, closed}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error)
	go func() {
		done <- s.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stop()
			<-closed
			ok(w, r)
		}))
	}()
	reply, err := http.Get(s.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	if body, err := io.ReadAll(reply.Body); string(body) != "served" {
		t.Errorf("the reply is %q, %v", body, err)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}

type closeWatcher struct {
	net.Listener
	closed chan struct{}
}

func (w closeWatcher) Close() error {
	defer close(w.closed)
	return w.Listener.Close()
}

func TestConnectionsOverTheLimitAreClosed(t *testing.T) {
	track := limitConnections(1)
	accept := func() (conn net.Conn, open bool) {
		conn, _ = net.Pipe()
		track(conn, http.StateNew)
		return conn, conn.SetDeadline(time.Time{}) == nil
	}
	first, firstOpen := accept()
	second, secondOpen := accept()
	track(first, http.StateClosed)
	track(second, http.StateClosed)
	if _, thirdOpen := accept(); !firstOpen || secondOpen || !thirdOpen {
		t.Errorf("open: %v, %v, %v; want only the second closed", firstOpen, secondOpen, thirdOpen)
	}
}
