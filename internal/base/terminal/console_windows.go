package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// The classic console prints escape sequences as text unless it is asked to obey them.
func init() {
	console := windows.Handle(os.Stderr.Fd())
	var mode uint32
	if windows.GetConsoleMode(console, &mode) == nil {
		_ = windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	}
}
