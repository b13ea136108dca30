package otlpsend

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/skink-profiler/skink/internal/format/otlp/otlptest"
	"github.com/skink-profiler/skink/internal/profile"
)

// named returns a profile of 10 samples on the CPU and 10 off it, in a function of that name.
func named(name string) *profile.Profile {
	b := profile.NewBuilder()
	b.Profile.Meta = profile.Meta{Start: time.Unix(1e9, 0), Duration: time.Second, Interval: time.Millisecond}
	thread := &profile.Thread{TID: 1}
	for i := range 20 {
		thread.Samples.Append(time.Duration(i+1)*time.Millisecond, b.Stack(profile.None, b.Label(name, 0)), profile.Millisecond, profile.State(i%2))
	}
	b.Profile.Processes = []*profile.Process{{PID: 1, Threads: []*profile.Thread{thread}}}
	return b.Profile
}

// observed is an exporter together with what it said.
type observed struct {
	*Exporter
	t    *testing.T
	mu   sync.Mutex
	said strings.Builder
}

func start(t *testing.T, url string, buffer int, variables ...string) *observed {
	t.Helper()
	o := &observed{t: t}
	var err error
	o.Exporter, err = New(url, env(variables...), Options{Buffer: buffer, Say: func(line string) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.said.WriteString(line + "\n")
	}})
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// finish closes the exporter, and checks its counts and messages.
func (o *observed) finish(stats string, mentions ...string) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), time.Minute)
	defer cancel()
	o.Close(ctx)
	said := o.said.String()
	if got := o.Stats().String(); got != stats || strings.Contains(said, "s3cret") || strings.Contains(said, "\x1b") {
		o.t.Errorf("got %q, want %q; it said:\n%s", got, stats, said)
	}
	for _, text := range mentions {
		if !strings.Contains(said, text) {
			o.t.Errorf("no %q in:\n%s", text, said)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// simulated is start with a handler in the place of the network, so that it can run on synctest's clock.
func simulated(t *testing.T, buffer int, handler http.HandlerFunc, variables ...string) *observed {
	o := start(t, "http://server.invalid", buffer, append(variables, "COMPRESSION=none")...)
	o.client.http.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		handler(w, r)
		return w.Result(), r.Context().Err()
	})
	return o
}

func decode(t *testing.T, body io.Reader) otlptest.Profile {
	data, _ := io.ReadAll(body)
	return otlptest.Decode(t, data)[0]
}

func TestBackoffGrowsWithJitterAndStartsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times []time.Time
		ids := map[string]bool{}
		o := simulated(t, 0, func(w http.ResponseWriter, r *http.Request) {
			ids[decode(t, r.Body).ID] = true
			if times = append(times, time.Now()); len(times) != 10 && len(times) != 12 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		o.Send(named("a"))
		o.Send(named("b"))
		time.Sleep(time.Hour)
		o.finish("40 samples sent, none dropped", "will try again: HTTP 503", "takes profiles again")
		jitter := map[float64]bool{}
		for i, least := range []float64{0.5, 1, 2, 4, 8, 16, 30, 30, 30, 0, 0.5} {
			wait := times[i+1].Sub(times[i]).Seconds()
			if jitter[wait-least] = true; wait < least || wait > 1.5*least {
				t.Errorf("wait %d is %v s, want from %v to half as much again", i, wait, least)
			}
		}
		if lines := strings.Count(o.said.String(), "\n"); len(jitter) < 10 || len(ids) != 2 || lines > 6 {
			t.Errorf("%d different jitters, %d IDs and %d messages", len(jitter), len(ids), lines)
		}
	})
}

func TestThrottlingHoldsEvenAtTheEnd(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		synctest.Test(t, func(t *testing.T) {
			var times []time.Time
			o := simulated(t, 0, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Grpc-Status", "0")
				if times = append(times, time.Now()); len(times) > 1 {
					return
				}
				w.Header().Set("Grpc-Status", "8")
				w.Header().Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(retryStatus(40*time.Second)))
				if protocol != "grpc" {
					w.Header().Set("Retry-After", "40")
					w.WriteHeader(http.StatusTooManyRequests)
				}
			}, "PROTOCOL="+protocol)
			o.Send(named("a"))
			o.finish("20 samples sent, none dropped")
			if wait := times[1].Sub(times[0]); wait != 40*time.Second {
				t.Errorf("%s: waited %v, want 40s", protocol, wait)
			}
		})
	}
}

func TestFullBufferDropsTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var size atomic.Int64
		probe := simulated(t, 0, func(_ http.ResponseWriter, r *http.Request) { size.Store(r.ContentLength) })
		probe.Send(named("0"))
		probe.finish("20 samples sent, none dropped")

		var up atomic.Bool
		var got []string
		o := simulated(t, 3*int(size.Load()), func(w http.ResponseWriter, r *http.Request) {
			if !up.Load() {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			got = append(got, decode(t, r.Body).Observations[0].Stack())
		})
		for i := range 10 {
			o.Send(named(fmt.Sprint(i)))
			time.Sleep(10 * time.Second)
		}
		o.Drop("it was late", 5)
		up.Store(true)
		before := time.Now()
		o.finish("60 samples sent, 5 dropped (it was late), 140 dropped (the buffer was full)", "dropping the oldest")
		if !slices.Equal(got, []string{"7", "8", "9"}) || time.Since(before) > 0 {
			t.Errorf("received %q after %v, want the last three at once", got, time.Since(before))
		}
	})
}

func TestSilentServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := simulated(t, 0, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "TIMEOUT=2500")
		before := time.Now()
		o.Send(named("a"))
		o.Send(named("b"))
		o.finish("0 samples sent, 40 dropped (still unsent at the end)", "no answer within 2.5s")
		o.Send(named("c"))
		o.finish("0 samples sent, 60 dropped (still unsent at the end)")
		if took := time.Since(before); took != time.Minute {
			t.Errorf("it took %v, want the minute that Close was given", took)
		}
	})
}

func TestFinalAnswers(t *testing.T) {
	const sent, dropped = "20 samples sent, none dropped", "0 samples sent, 20 dropped (the server refused them)"
	for _, tc := range []struct {
		status             int
		kind, body         string
		wantStats, wantSay string
	}{
		{200, protobufType, string(partial(0, "mind the quota")), sent, "warns: mind the quota"},
		{200, protobufType, string(partial(1, "too old")), sent + ", 1 of their profiles rejected by the server", "rejected 1 of 2 profiles: too old"},
		{200, protobufType, string(partial(2, "too old")), dropped, "too old"},
		{200, protobufType, string(partial(1, "too old"))[:5], sent, ""},
		{200, protobufType, "OK", sent, ""},
		{200, protobufType, strings.Replace(string(partial(2, "too old")), "old", "\xe4lt", 1), dropped, "refused a request"},
		{200, "text/html", "<html>", dropped, "web page"},
		{200, protobufType, strings.Repeat("x", maxResponse+1), dropped, "over 4 MiB"},
		{400, protobufType, string(delimited(2, []byte("bad \x1b[2J"))), dropped, "HTTP 400 Bad Request: bad"},
		{401, "text/plain", "no such token: s3cret", dropped, "no such token: ***"},
		{404, "text/plain", "", dropped, "needs a pipeline"},
	} {
		var attempts atomic.Int32
		o := simulated(t, 0, func(w http.ResponseWriter, _ *http.Request) {
			attempts.Add(1)
			w.Header().Set("Content-Type", tc.kind)
			w.WriteHeader(tc.status)
			fmt.Fprint(w, tc.body)
		}, "HEADERS=Authorization=Bearer%20s3cret")
		o.Send(named("a"))
		if o.finish(tc.wantStats, tc.wantSay); attempts.Load() != 1 {
			t.Errorf("%s: %d attempts", tc.wantSay, attempts.Load())
		}
	}
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server got a request") }))
	defer other.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimSuffix(r.URL.Path, httpPath) {
		case "/away":
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		case "/get":
			http.Redirect(w, r, "/final", http.StatusFound)
		case "/near":
			http.Redirect(w, r, "/final", http.StatusPermanentRedirect)
		default:
			if _, password, _ := r.BasicAuth(); password != "s3cret" || r.ContentLength == 0 {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}
	}))
	defer server.Close()
	for _, path := range []string{"/away", "/get", "/near"} {
		o := start(t, strings.Replace(server.URL, "//", "//me:s3cret@", 1)+path+"?key=s3cret", 0)
		if o.Send(named("a")); path == "/near" {
			o.finish("20 samples sent, none dropped")
		} else {
			o.finish("0 samples sent, 20 dropped (the server refused them)", "give the final URL")
		}
	}
}

func TestMutualTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Type") == grpcType {
			_, _ = io.CopyN(io.Discard, r.Body, 5)
			_, _ = w.Write((&client{config: config{grpc: true, gzip: true}}).body(partial(0, "over gRPC")))
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
			w.(http.Flusher).Flush()
		}
		body, err := gzip.NewReader(r.Body)
		if err != nil {
			t.Error(err)
			return
		}
		host, _ := os.Hostname()
		resource := decode(t, body).Resource
		if resource["host.name"] != host || resource["service.name"] != "shop" || r.Header.Get("Tenant") != "a b" || r.Header.Get("Other") != "" {
			t.Errorf("got %v with %v", resource, r.Header)
		}
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "my key é.pem")
		text := "\uFEFF" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", "\r\n")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	der, _ := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	cert, key := write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", der)
	for protocol, says := range map[string]string{"http/protobuf": "", "grpc": "warns: over gRPC"} {
		o := start(t, server.URL, 0, "PROTOCOL="+protocol, "CERTIFICATE="+cert, "CLIENT_CERTIFICATE="+cert, "PROFILES_CLIENT_KEY="+key,
			"HEADERS=other=1", "PROFILES_HEADERS=tenant=a%20b", "OTEL_SERVICE_NAME=shop")
		o.Send(named("a"))
		o.finish("20 samples sent, none dropped", says)
	}
}
