//go:build !linux

package doctor

import (
	"errors"
	"io"

	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/pipeline/session"
)

func examineSystem([]string, *locate.Finder) ([]Check, bool) {
	_, err := session.Live(session.Options{})
	return []Check{
		{"record", No, err.Error() + "; record on Linux and copy the profile here, or import one from samply or Firefox"},
		{"profiles", Yes, "view, report, diff, import and export, for profiles from any system"},
		{"symbols", Yes, "symbolize, inspect, dump-syms and serve, for ELF, Mach-O and PE files"},
		{"crash-dumps", Yes, "backtrace, for minidumps and Linux core files"},
	}, true
}

// Play fails: only the checks of Linux need other processes.
func Play(string, io.Reader, io.Writer) error { return errors.ErrUnsupported }
