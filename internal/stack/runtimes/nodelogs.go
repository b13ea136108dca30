//go:build linux

package runtimes

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// V8 opens a log in the working folder for each isolate as soon as any logging is on, and
// NODE_OPTIONS takes no option that would put it elsewhere.
var (
	logName    = regexp.MustCompile(`^isolate-0x[0-9a-f]+-(\d+)-v8\.log$`)
	logOptions = regexp.MustCompile(`--(prof|prof[-_]cpp|ll[-_]prof|perf[-_](basic[-_])?prof\S*|log|logfile|` +
		`log[-_](all|code\S*|deopt|ic|maps\S*|source\S*|function\S*|\S*timer[-_]events))([ ="]|$)`)
	// loggedOnRequest are records that skink's option does not cause. They show what a process title hides.
	loggedOnRequest = regexp.MustCompile(`\n(shared-library|code-creation|tick|profiler),`)
)

// removeLogs removes Node's logs as they appear, until the process or the Keeper ends. It reports whether there were any.
func (w *watcher) removeLogs() (found bool) {
	const firstPause, lastPause, maxFolders = 5 * time.Millisecond, 2 * time.Second, 16
	var folders []*folder
	add := func(f *folder) {
		if f == nil || len(folders) == maxFolders || slices.ContainsFunc(folders, f.is) {
			f.close()
		} else {
			folders = append(folders, f)
		}
	}
	sweep := func() {
		for _, f := range folders {
			if w.removeLogsIn(f) && !found {
				found = true
				w.introduce()
			}
		}
	}
	add(openWorkingFolder(w.pid))
	if w.named { // it may have ended, or moved on, before skink heard of it
		add(openInRoot(w.pid, w.env.get("PWD")))
		add(openWorkingFolder(w.parent))
		add(openWorkingFolder(os.Getpid()))
	}
	for pause := firstPause; !isClosed(w.exited) && !isClosed(w.keeper.closing); pause = min(2*pause, 2*lastPause) {
		var again <-chan time.Time
		if pause <= lastPause {
			again = time.After(pause)
		}
		select {
		case <-again:
		case <-w.woken:
			pause = firstPause
			time.Sleep(firstPause) // threads start in bursts
		case <-w.exited:
		case <-w.keeper.closing:
		}
		add(openWorkingFolder(w.pid))
		sweep()
	}
	sweep()
	for _, f := range folders {
		f.close()
	}
	return found
}

func (w *watcher) removeLogsIn(f *folder) (found bool) {
	const head = 64 << 10
	wanted := logOptions.MatchString(w.keeper.switches.usersOptions(w.invocation, node))
	for _, name := range f.names() {
		if parts := logName.FindStringSubmatch(name); parts != nil && parts[1] == strconv.Itoa(w.innerPID) {
			found = true
			if !wanted && !loggedOnRequest.Match(f.read(name, w.uid, head)) {
				f.removeNew(name, unix.S_IFREG, w.uid, w.keeper.began)
			}
		}
	}
	return found
}
