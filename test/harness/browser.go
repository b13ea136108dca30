package harness

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/testenv"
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
	return Shares{Unsampled: r.Stacks().Share(event.Unsampled), Whole: wholeShare(r.Profile().Meta.Quality)}
}

func wholeShare(q profile.Quality) float64 {
	whole := q.Walks
	for _, count := range q.Incomplete {
		whole -= count
	}
	return 100 * float64(whole) / float64(q.Walks)
}
