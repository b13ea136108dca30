package loader

import (
	"fmt"
	"iter"
	"os"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/space"
)

// route is a path that may lead to a mapped file, to another file, or nowhere.
type route struct {
	path string
	root *root // nil for skink's own
	// doubtful marks a root that need not be the process's, where the same inode number proves little.
	doubtful bool
	// held marks a link to what the process holds. Its ctime says nothing, since deleting it changes that.
	held bool
}

// routesTo yields the routes to a mapped file, the cheapest first. home is the
// process's root, unless it has gone.
func (rs *roots) routesTo(m *event.Map, home *root, gone bool) iter.Seq[route] {
	return func(yield func(route) bool) {
		path := space.OriginalPath(m)
		if home != nil && !yield(route{path: path, root: home}) {
			return
		}
		if !yield(route{path: path, doubtful: home != nil && home.id.namespace != rs.own.namespace}) {
			return
		}
		if gone {
			for _, r := range rs.newestFirst() {
				if !yield(route{path: path, root: r, doubtful: true}) {
					return
				}
			}
		}
		if !yield(route{path: procfs.Path(m.TID, fmt.Sprintf("map_files/%x-%x", uint64(m.Start), uint64(m.End))), held: true}) { // needs privilege
			return
		}
		links := []string{"exe"}
		open, _ := os.ReadDir(procfs.Path(m.TID, "fd"))
		for _, fd := range open {
			links = append(links, "fd/"+fd.Name())
		}
		for _, link := range links {
			link = procfs.Path(m.TID, link)
			if target, _ := os.Readlink(link); (target == path || target == path+" (deleted)") && !yield(route{path: link, held: true}) {
				return
			}
		}
	}
}
