package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/module/locate"
)

// downloadView shows what the symbol servers are doing.
type downloadView struct {
	servers *locate.Servers // nil if the user has named none

	mu          sync.Mutex
	muted       bool // while a recorded command has the terminal
	skippable   bool // Ctrl-C ends the downloads, and not skink
	warnings    []string
	files       int
	done, total int64
	progress    *terminal.Progress
	signals     chan os.Signal
}

// Progress implements locate.Watcher.
func (v *downloadView) Progress(files int, done, total int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.files, v.done, v.total = files, done, total
	v.show()
}

// Warn implements locate.Watcher.
func (v *downloadView) Warn(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.warnings = append(v.warnings, text)
	v.show()
}

func (v *downloadView) show() {
	if v.muted {
		return
	}
	for _, text := range v.warnings {
		terminal.Say("skink: " + text)
	}
	v.warnings = nil
	if v.files == 0 {
		if v.progress != nil {
			v.progress.Stop()
			signal.Stop(v.signals)
			v.progress = nil
		}
		return
	}
	task := fmt.Sprintf("Downloading symbols: %.1f MB, %d left", float64(v.done)/1e6, v.files)
	if v.skippable {
		task += " (Ctrl-C goes on without)"
	}
	if v.progress == nil {
		v.progress = terminal.StartProgress(task)
		if v.skippable {
			signal.Notify(v.signals, os.Interrupt, syscall.SIGTERM)
		}
	}
	v.progress.Update(task, v.done, v.total)
}

func (v *downloadView) mute() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.muted = true
}

// yieldToProfile keeps downloads from standing between the user and a profile:
// they end at a signal, and after patience unless that is 0.
func (v *downloadView) yieldToProfile(patience time.Duration) {
	if v.servers == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.muted, v.skippable, v.signals = false, true, make(chan os.Signal, 1)
	const later = "; to add the names later, run skink import on the profile"
	go func() {
		<-v.signals
		v.servers.GiveUp(errors.New("the download was interrupted" + later))
	}()
	if patience > 0 {
		time.AfterFunc(patience, func() {
			v.servers.GiveUp(fmt.Errorf("the download outlasted --symbol-wait, %v%s", patience, later))
		})
	}
	v.show()
}
