package test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

var hotClass struct {
	sync.Mutex
	data []byte
}

// compileHot returns a class path with Hot.java. javac is slow, so it runs once.
func compileHot(t *testing.T) string {
	t.Helper()
	hotClass.Lock()
	defer hotClass.Unlock()
	dir := testenv.TempDir(t)
	if class := filepath.Join(dir, "Hot.class"); hotClass.data == nil {
		testenv.Output(t, "javac", "-J-XX:TieredStopAtLevel=1", "-XDstringConcat=inline", "-d", dir, harness.Source("Hot.java"))
		hotClass.data = harness.ReadFile(t, class)
	} else {
		harness.WriteFile(t, class, hotClass.data)
	}
	return dir
}

// withSharedCache saves a recording from inflating libjvm's debug file anew, which takes seconds. Each user has a cache.
func withSharedCache(t *testing.T, c *harness.Command) *harness.Command {
	t.Helper()
	caches, user := filepath.Join(filepath.Dir(harness.Skink()), "caches"), "own"
	if err := errors.Join(os.MkdirAll(caches, 0o777), os.Chmod(caches, 0o777)); err != nil {
		t.Fatal(err)
	}
	if c.SysProcAttr.Credential != nil {
		user = "nobody"
	}
	c.Env = append(c.Env, "SKINK_CACHE_DIR="+filepath.Join(caches, user))
	return c
}

// finishHot lets Hot end, and checks that it printed nothing more than its sum, such as a thread dump.
func finishHot(t *testing.T, jvm *running) {
	t.Helper()
	_ = jvm.input.Close()
	for jvm.lines.Scan() {
		if line := jvm.lines.Text(); !strings.HasPrefix(line, "sum ") {
			t.Fatalf("the JVM printed %q", line)
		}
	}
	jvm.Exits(hotStatus)
}

// stepQuietly is step, for a program that must print nothing else.
func stepQuietly(t *testing.T, jvm *running) {
	t.Helper()
	if jvm.trigger(); !jvm.lines.Scan() || jvm.lines.Text() != "done" {
		t.Fatalf("the JVM printed %q", jvm.lines.Text())
	}
}

func TestAttachAsksAJVMOnlyIfThatIsSafe(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flags, sampler   string
		named, container bool
	}{
		{"", "perf", true, false},
		{"-XX:-UsePerfData", "ptrace", true, false},
		{"-Xrs", "perf", true, false},
		{"-XX:+UseSerialGC", "perf", true, true},
		{"-XX:+DisableAttachMechanism", "perf", false, false},
		{"-XX:+DisableAttachMechanism -XX:-UsePerfData", "perf", false, false},
	} {
		t.Run(c.flags, func(t *testing.T) {
			t.Parallel()
			classes := compileHot(t)
			command := slices.Concat([]string{testenv.Tool(t, "java")}, strings.Fields(c.flags), []string{"-cp", classes, "Hot", "wait"})
			if c.container { // with a /tmp of its own
				script := `cp "$1/Hot.class" .; shift; mount -t tmpfs none /tmp; cp Hot.class /tmp; cd /tmp; exec "$@" Hot wait`
				command = inNamespaces(t, script, append([]string{classes}, command[:2]...)...)
			}
			target := harness.NewProgram(t, command[0], command[1:]...)
			if !c.container {
				target.Unprivileged()
			}
			jvm := startServer(t, target)
			record := harness.NewRecord(t, "--no-waits", "--sampler", c.sampler, "-p", jvm.pid)
			if !c.container {
				record.Unprivileged()
			}
			skink := watch(t, withSharedCache(t, record), "Recording")
			stepQuietly(t, jvm)
			skink.signal(syscall.SIGINT, "")
			r := skink.recording()
			if named := r.Stacks().With("Hot.hot*").Total() > 0; named != c.named {
				t.Errorf("hot is named: %t, want %t\n%s", named, c.named, r.Stacks())
			}
			if notes := strings.Join(r.Profile().Meta.Quality.Notes, "\n"); strings.Contains(notes, "DisableAttachMechanism") == c.named {
				t.Errorf("the notes are:\n%s", notes)
			}
			for _, pid := range procfs.Family([]int{jvm.Process.Pid})[1:] {
				for _, name := range []string{"perf-1.map", ".attach_pid1"} {
					if _, err := os.Lstat(procfs.Path(pid, "root/tmp/"+name)); err == nil {
						t.Errorf("%s was left in the container", name)
					}
				}
			}
			finishHot(t, jvm)
			wantLeft(t, leftBehind(r))
		})
	}
}

func TestAJVMThatAScriptStartsIsNamedAndClearedUp(t *testing.T) {
	t.Parallel()
	c := harness.NewRecord(t, "sh", "-c", `"$0" -cp "$1" Hot wait; true`, testenv.Tool(t, "java"), compileHot(t)).Unprivileged()
	skink := startServer(t, withSharedCache(t, c))
	pid, _ := strconv.Atoi(strings.TrimPrefix(skink.lines.Text(), "ready "))
	for range 20 { // to outweigh its start
		stepQuietly(t, skink)
	}
	// Of several maps, a later one was begun after hot had been compiled, and the next shows that it was read.
	for seen := map[int64]bool{}; len(seen) < 4 && procfs.Alive(pid); {
		time.Sleep(10 * time.Millisecond)
		if info, err := os.Stat("/tmp/perf-" + strconv.Itoa(pid) + ".map"); err == nil && info.Size() > 0 {
			seen[info.ModTime().UnixMilli()/50] = true
		}
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	r := skink.Recording(0)
	busiestThread(r).WantAtLeast("Hot.hot*", 50)
	wantLeft(t, leftBehind(r))
	counters, _ := filepath.Glob("/tmp/hsperfdata_*/" + strconv.Itoa(pid))
	for _, path := range counters {
		_ = os.Remove(path)
	}
}

func TestJavaStillRefusesItsUsersMistakes(t *testing.T) {
	t.Parallel()
	for flag, complaint := range map[string]string{"-XX:+NoSuchOption": "Unrecognized VM option", "-XX:+DebugNonSafepoints": "is diagnostic"} {
		if r := harness.NewRecord(t, "--paused", testenv.Tool(t, "java"), flag, "-version").Recording(1); !strings.Contains(r.Stderr, complaint) {
			t.Errorf("java does not refuse %s", flag)
		}
	}
}
