package test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// The commands that an earlier release documented still do their jobs. Package docs parses those that cannot be run.
func TestCommandsOfTheRelease(t *testing.T) {
	t.Parallel()
	data := filepath.Join(testenv.Root(), "test", "testdata", "commands")
	dir, tools := testenv.TempDir(t), testenv.TempDir(t)
	for _, name := range strings.Fields("clang dsymutil gdb jar java javac jq ld64.lld lld-link lldb llvm-lipo make node perf python3.13") {
		if err := os.Symlink(testenv.Tool(t, name), filepath.Join(tools, name)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(harness.Skink(), filepath.Join(dir, "skink")); err != nil {
		t.Fatal(err)
	}
	goCache := strings.TrimSpace(testenv.Output(t, "go", "env", "GOCACHE")) // `go tool pprof` is built on first use
	shell := func(script string) *harness.Command {
		c := harness.NewProgram(t, "sh", "-ec", script)
		c.Dir = dir
		c.Env = append(c.Env, "GOCACHE="+goCache, "PATH="+filepath.Dir(harness.Skink())+":"+tools+":"+os.Getenv("PATH"))
		return c
	}
	shell("exec sh -e '" + filepath.Join(data, "inputs.sh") + "' '" + testenv.Root() + "'").Exits(0)

	var command, output string
	for line := range strings.Lines(string(harness.ReadFile(t, filepath.Join(data, "commands.txt")))) {
		switch kind, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); {
		case kind == "$":
			result := shell(text).Exits(0)
			command, output = text, result.Stdout+result.Stderr
		case kind == "&":
			checkServes(t, shell("exec "+text+" -P 0"))
		case strings.HasPrefix(line, "  ") && !strings.Contains(output, strings.TrimSpace(text)):
			t.Errorf("%s does not print %q:\n%.4000s", command, strings.TrimSpace(text), output)
		}
	}
}

// checkServes starts a server, asks it for no symbols, which every one of skink's can answer, and ends it.
func checkServes(t *testing.T, server *harness.Command) {
	t.Helper()
	url := strings.TrimSuffix(server.LaunchUntil("http://127.0.0.1:"), "/")
	response, err := http.Post(url+"/symbolicate/v5", "application/json", strings.NewReader(`{"jobs":[{"memoryMap":[],"stacks":[]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if reply, _ := io.ReadAll(response.Body); !strings.Contains(string(reply), `"results"`) {
		t.Errorf("%q answers with status %d: %s", server.Args, response.StatusCode, reply)
	}
	if err := server.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	server.Exits(0)
}
