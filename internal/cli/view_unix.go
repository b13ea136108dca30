//go:build unix

package cli

import "syscall"

// detached keeps the Ctrl-C that stops the viewer from closing the browser.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
