//go:build linux

package launch

import (
	"os"
	"os/signal"
	"syscall"
)

// CatchSignals keeps the signals that ask a program to end from ending skink.
// One that skink was told to ignore, as by nohup, stays ignored for the command too.
func CatchSignals() <-chan os.Signal {
	caught := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught
}

// Relay passes caught signals on until the command ends. One that was sent to
// the whole process group, as by Ctrl-C, has reached the command already, and
// a second would cut its clean-up short.
func (c *Command) Relay(caught <-chan os.Signal) {
	w := startWitness()
	defer w.stop()
	for {
		select {
		case <-c.ended:
			return
		case s := <-caught:
			sig := s.(syscall.Signal)
			group, _ := syscall.Getpgid(c.PID)
			if !w.saw(sig) || group != syscall.Getpgrp() {
				_ = syscall.Kill(c.PID, sig) // it may just have ended
			}
		}
	}
}
