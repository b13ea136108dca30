package test

import (
	"net/http"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// The harness fails a test whose skink reports a race. The detector slows skink too much for figures to be checked.
func TestRecordingsHaveNoDataRace(t *testing.T) {
	testenv.Tool(t, "gcc")
	skink, err := harness.Build(testenv.TempDir(t), "CGO_ENABLED=1", "GOFLAGS=-race")
	if err != nil {
		t.Fatal(err)
	}
	server, markers, node := harness.Program(t, "server"), harness.Program(t, "markers"), testenv.Tool(t, "node")
	deep, large := harness.Program(t, "deep"), padded(t)
	const medley = `trap '' ALRM; kill -ALRM 0; "$0" tour; "$1" -e 'for (let i = 0; i < 5e7; i++);'; "$2" &`

	for _, sampler := range []string{"auto", "ptrace"} {
		record := func(t *testing.T, args ...string) *harness.Command {
			c := harness.NewProgram(t, skink, append([]string{"record", "--sampler", sampler}, args...)...)
			c.Env = append(c.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
			return c
		}
		t.Run(sampler+"/a command", func(t *testing.T) {
			record(t, "-s", "--wait-children", "sh", "-c", medley, markers, node, deep).Recording(0)
		})
		t.Run(sampler+"/a namespace", func(t *testing.T) {
			record(t, append([]string{"-s"}, inNamespaces(t, `cp "$1" .; ./work 300`, large)...)...).Recording(0)
		})
		t.Run(sampler+"/snapshots of a window", func(t *testing.T) {
			target := startServer(t, harness.NewProgram(t, server, "steps"))
			running := watch(t, record(t, "-s", "--keep-last", "1", "-p", target.pid), "Keeping")
			for range 3 {
				target.step()
				running.signal(syscall.SIGUSR1, "Saved")
				running.signal(syscall.SIGUSR2, "Paused")
				running.signal(syscall.SIGUSR2, "Resumed")
			}
			_ = target.input.Close()
			running.recording()
			harness.Open(t, filepath.Join(running.Dir, "profile.3.json.gz"))
		})
		t.Run(sampler+"/intervals", func(t *testing.T) {
			sink := startSink(t, http.StatusOK)
			record(t, "--otlp", sink.URL, "--otlp-interval", "1", "sh", "-c", `for i in 1 2 3 4 5; do "$0" 100; sleep 1; done`, large).Exits(0, "samples")
		})
	}
}
