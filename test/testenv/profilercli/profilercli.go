// Package profilercli opens a profile with the Firefox Profiler's own loader
// and call-tree code, as a reader that shares nothing with skink.
//
// Only tests import it.
package profilercli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

// Node is a call path. Its counts are sample weights, in sampling intervals.
type Node struct {
	Name     string  `json:"name"`
	Total    float64 `json:"totalSamples"`
	Self     float64 `json:"selfSamples"`
	Children []*Node `json:"children"`
}

// Sum adds up the calls of a function at any depth. A recursive call counts once in total.
func (n *Node) Sum(name string) (self, total float64) {
	for _, child := range n.Children {
		s, t := child.Sum(name)
		self, total = self+s, total+t
	}
	if n.Name == name {
		return self + n.Self, n.Total
	}
	return self, total
}

// script takes the program, the profile, the thread and the query. load gives its daemon half a second to come
// up, which a busy machine misses. The daemon carries on, so the query is repeated until it answers.
//
// Any further arguments start a symbol server, which shares the private network and is ready once it prints a line.
const script = `
if [ $# -gt 4 ]; then
	ip link set lo up || exit
	mkfifo "$PROFILER_CLI_SESSION_DIR.ready"
	(shift 4; exec "$@" -P 3999 >"$PROFILER_CLI_SESSION_DIR.ready") &
	read -r _ <"$PROFILER_CLI_SESSION_DIR.ready" || exit
fi
if ! said=$("$1" load "$2" --session s --symbol-server http://127.0.0.1:3999 2>&1); then
	case $said in *"did not become ready"*) ;; *) echo "$said" >&2; exit 1 ;; esac
fi
for _ in $(seq 60); do
	said=$("$1" thread $4 --session s --thread "t-$3" --json 2>&1) && break
	case $said in *"Profile load failed"*) break ;; esac
	sleep 0.5
done
printf '%s\n' "$said"
`

// CallTree returns the root of a thread's call tree. Threads count from 0 in the
// file's order: process by process. The test fails if the loader refuses the file.
// profiler-cli leaves out what lies below depth 200, and a node's children after the first 100.
// server, if given, is a command that serves symbols to the loader on the port that -P names.
func CallTree(t testing.TB, path string, thread int, server ...string) *Node {
	t.Helper()
	var reply struct {
		Tree *Node `json:"regularCallTree"`
	}
	if out := ask(t, path, thread, "samples-top-down --include-idle --max-lines 1000000", &reply, server...); reply.Tree == nil {
		t.Fatalf("profiler-cli gave no call tree for %s:\n%.2000s", path, out)
	}
	return reply.Tree
}

// Marker is a row of the marker table. Its times are in milliseconds.
type Marker struct {
	Name     string  `json:"name"`
	Label    string  `json:"label"`
	Duration float64 `json:"duration"`
}

// Markers returns a thread's markers in order of time.
func Markers(t testing.TB, path string, thread int) []Marker {
	t.Helper()
	var reply struct {
		Markers []Marker `json:"flatMarkers"`
	}
	ask(t, path, thread, "markers --list", &reply)
	return reply.Markers
}

// Isolated returns a command that has no network, and whose daemons end with it.
func Isolated(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	unshare := testenv.Tool(t, "unshare")
	isolate := []string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 {
		isolate = append(isolate, "--map-root-user")
	}
	if out, err := exec.Command(unshare, append(isolate, "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, "this test needs private namespaces, and unshare failed: %v: %s", err, out)
	}
	return exec.CommandContext(t.Context(), unshare, append(isolate, args...)...)
}

func ask(t testing.TB, path string, thread int, query string, reply any, server ...string) []byte {
	t.Helper()
	cli, node := testenv.Tool(t, "profiler-cli"), testenv.Tool(t, "node")
	cmd := Isolated(t, append([]string{"sh", "-c", script, "sh", cli, path, strconv.Itoa(thread), query}, server...)...)
	cmd.Env = append(os.Environ(),
		"PATH="+strings.Join([]string{filepath.Dir(node), os.Getenv("PATH"), "/usr/sbin"}, string(os.PathListSeparator)),
		"PROFILER_CLI_SESSION_DIR="+filepath.Join(testenv.TempDir(t), "s"), // a socket's path must be short
	)
	out, err := cmd.CombinedOutput()
	if err == nil {
		err = json.Unmarshal(out, reply)
	}
	if err != nil {
		t.Fatalf("profiler-cli failed on %s: %v\n%.2000s", path, err, out)
	}
	return out
}
