package cli

import (
	"fmt"
	"os"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/stack/embedsource"
)

func (f *recordFlags) embedSources(p *profile.Profile) {
	if !f.embedSource {
		return
	}
	embedded, hot := embedsource.Into(p, f.Finder)
	switch {
	case hot == 0:
		fmt.Fprintln(os.Stderr, "Embedded no source, since no frame names its file; build with -g.")
	case embedded == 0:
		fmt.Fprintln(os.Stderr, "Embedded no source, since none was found; if it has moved, pass --source-map FROM=TO.")
	default:
		fmt.Fprintf(os.Stderr, "Embedded source files: %d of the %d that took most time.\n", embedded, hot)
	}
}
