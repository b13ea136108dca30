package locate

import "github.com/skink-profiler/skink/internal/binary/object"

// Opener opens a binary by its path inside another root, such as a container's.
type Opener func(path string) (*object.File, error)

// DebugFileIn is DebugFile for the system's places inside another root. It lists only the attempt that succeeded.
func DebugFileIn(open Opener, binary *object.File, id object.ID) Search {
	w := wantedFor(binary, id)
	for _, path := range new(Finder).places(w) {
		if path == binary.Path {
			continue
		}
		file, err := open(path)
		if err == nil {
			file, err = criterion{id, w.check}.accept(file)
		}
		if err == nil {
			return Search{File: file, Attempts: []Attempt{{Path: path}}}
		}
	}
	return Search{}
}
