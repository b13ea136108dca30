package terminal

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	progressDelay   = 300 * time.Millisecond // quick work shows nothing
	progressRefresh = 100 * time.Millisecond
	clearLine       = "\r\x1b[K"
)

// Progress is a line on stderr that tells how long work is going.
// It shows only on a terminal, and is safe for concurrent use.
type Progress struct {
	mu          sync.Mutex
	task        string
	done, total int64
	timer       *time.Timer // nil once stopped
	ticks       int
}

// lines holds the tasks that are going. Only the latest is drawn.
var lines struct {
	sync.Mutex
	going []*Progress
}

// Say prints a line on stderr, in the place of any progress line.
func Say(text string) {
	lines.Lock()
	defer lines.Unlock()
	if len(lines.going) > 0 {
		fmt.Fprint(os.Stderr, clearLine)
	}
	fmt.Fprintln(os.Stderr, Escape(text))
}

// StartProgress announces a task.
func StartProgress(task string) *Progress {
	p := &Progress{task: task}
	if term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.timer = time.AfterFunc(progressDelay, p.draw)
		lines.Lock()
		defer lines.Unlock()
		lines.going = append(lines.going, p)
	}
	return p
}

// Update says what is being done and how much of it. A total of 0 means unknown.
func (p *Progress) Update(task string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.task, p.done, p.total = task, done, total
}

// Stop takes the line away. It may be called more than once.
func (p *Progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.timer.Stop()
	p.timer = nil
	lines.Lock()
	defer lines.Unlock()
	lines.going = slices.DeleteFunc(lines.going, func(other *Progress) bool { return other == p })
	if p.ticks > 0 {
		fmt.Fprint(os.Stderr, clearLine)
	}
}

func (p *Progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.timer.Reset(progressRefresh)
	lines.Lock()
	defer lines.Unlock()
	if lines.going[len(lines.going)-1] != p {
		return
	}
	const barWidth = 20
	gauge := string(`|/-\`[p.ticks%4])
	if p.total > 0 {
		filled := int(max(0, min(p.done, p.total)) * barWidth / p.total)
		gauge = "[" + strings.Repeat("#", filled) + strings.Repeat(" ", barWidth-filled) + "]"
	}
	line := []rune(gauge + " " + Escape(p.task))
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		line = line[:min(len(line), width-1)]
	}
	fmt.Fprint(os.Stderr, clearLine, string(line))
	p.ticks++
}
