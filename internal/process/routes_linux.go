package process

import (
	"fmt"
	"iter"
	"os"

	"github.com/skink-profiler/skink/internal/event"
	"github.com/skink-profiler/skink/internal/procfs"
)

// routesTo yields the paths that may lead to a mapped file, the cheapest first.
// Any of them may lead to another file, or nowhere.
func routesTo(m *event.Map) iter.Seq[string] {
	return func(yield func(string) bool) {
		path := OriginalPath(m)
		for _, route := range []string{
			procfs.Path(m.TID, "root") + path, // right in any mount namespace, while the process lives
			path,
			procfs.Path(m.TID, fmt.Sprintf("map_files/%x-%x", uint64(m.Start), uint64(m.End))), // needs privilege
		} {
			if !yield(route) {
				return
			}
		}
		links := []string{"exe"}
		open, _ := os.ReadDir(procfs.Path(m.TID, "fd"))
		for _, fd := range open {
			links = append(links, "fd/"+fd.Name())
		}
		for _, link := range links {
			route := procfs.Path(m.TID, link)
			if target, _ := os.Readlink(route); (target == path || target == path+" (deleted)") && !yield(route) {
				return
			}
		}
	}
}
