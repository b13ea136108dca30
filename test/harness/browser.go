package harness

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/test/testenv"
)

// Browsers are those that BusyPage can run.
var Browsers = []string{"chromium", "firefox-esr"}

// BusyPage returns a command that has a headless browser work through test/programs/busy.html, with no network.
func BusyPage(t testing.TB, browser string, asRoot bool, rounds int) []string {
	t.Helper()
	dir := testenv.TempDir(t)
	page := fmt.Sprintf("file://%s#%d", WriteFile(t, filepath.Join(dir, "busy.html"), ReadFile(t, Source("busy.html"))), rounds)
	command := []string{testenv.Tool(t, "unshare"), "--net"}
	if !asRoot {
		command = append(command, "--map-current-user")
	}
	command = append(command, testenv.Tool(t, browser), "--headless")
	if browser != "chromium" {
		return append(command, "--no-remote", "--profile", dir, "--screenshot", filepath.Join(dir, "page.png"), page)
	}
	if asRoot {
		command = append(command, "--no-sandbox")
	}
	return append(command, "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+dir, "--dump-dom", page)
}

// Shares are how well a recording covers the CPU time, in per cent.
type Shares struct {
	Unsampled float64 // of the time
	Whole     float64 // of the walks
}

// Shares weighs the recording.
func (r *Recording) Shares() Shares {
	r.t.Helper()
	p := r.Profile()
	var cpu, unsampled time.Duration
	for _, process := range p.Processes {
		for _, thread := range process.Threads {
			for i, stack := range thread.Samples.Stack {
				if thread.Samples.State[i] != profile.Running {
					continue
				}
				if cpu += time.Duration(thread.Samples.Weight[i]); p.Funcs[p.Frames[p.Stacks[stack].Frame].Func].Name == event.Unsampled {
					unsampled += time.Duration(thread.Samples.Weight[i])
				}
			}
		}
	}
	whole := p.Meta.Quality.Walks
	for _, count := range p.Meta.Quality.Incomplete {
		whole -= count
	}
	return Shares{Unsampled: 100 * float64(unsampled) / float64(cpu), Whole: 100 * float64(whole) / float64(p.Meta.Quality.Walks)}
}
