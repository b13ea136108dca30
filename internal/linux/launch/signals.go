//go:build linux

package launch

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// CatchSignals keeps signals from ending skink, and returns those that ask a program to end.
// One that skink was told to ignore, as by nohup, stays ignored.
func CatchSignals() <-chan os.Signal {
	catchOtherSignals()
	caught := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught
}

// Relay passes signals on until the command ends, and reports whether any asked for an end.
// One that was sent to the whole process group, as by Ctrl-C, has reached the command
// already, and a second would cut its clean-up short.
func (c *Command) Relay(caught <-chan os.Signal) (askedToEnd bool) {
	w := startWitness()
	defer w.stop()
	reached := func(sig syscall.Signal) bool {
		group, _ := syscall.Getpgid(c.PID)
		return w.saw(sig) && group == syscall.Getpgrp()
	}
	suspension := holdSuspension()
	defer suspension.release()
	var bursts [firstRealTime]burst
	for {
		select {
		case <-c.ended:
			return askedToEnd
		case s := <-caught:
			askedToEnd = true
			if sig := s.(syscall.Signal); !reached(sig) {
				_ = syscall.Kill(c.PID, sig) // it may just have ended
			}
		case <-suspension.asked:
			if suspension.await(); !reached(syscall.SIGTSTP) {
				_ = syscall.Kill(c.PID, syscall.SIGTSTP)
			}
		case <-suspension.look.C:
			suspension.follow(c.PID)
		case info := <-catchOtherSignals():
			merges := info.signal < firstRealTime
			switch {
			case reached(syscall.Signal(info.signal)):
				if merges {
					bursts[info.signal] = burst{info.sender, time.Now()}
				}
			case merges && bursts[info.signal].includes(info.sender):
			case int(info.sender) != c.PID: // or else it was meant for the command's parent
				info.sendTo(c.PID)
			}
		}
	}
}

// burst is the last time that a signal went to the group. The kernel merges a signal that is
// not real-time with one that is pending, so the witness can count fewer of them than skink does.
type burst struct {
	sender int32
	seen   time.Time
}

func (b burst) includes(sender int32) bool {
	const length = 250 * time.Millisecond
	return sender == b.sender && time.Since(b.seen) < length
}
