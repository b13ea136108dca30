package locate

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/binary/object"
)

const maxSourceSize = 64 << 20

// Remap says that the sources which were under From when they were compiled are under To now.
type Remap struct{ From, To string }

// remap applies the rule with the longest From that covers whole elements of path.
func (f *Finder) remap(path string) string {
	moved, longest := path, -1
	_, _, isWindows := cutDrive(path)
	for _, r := range f.SourceMap {
		from := strings.TrimRight(r.From, `/\`)
		rest, ok := strings.CutPrefix(path, from)
		if isWindows && len(from) <= len(path) && strings.EqualFold(withSlashes(from), withSlashes(path[:len(from)])) {
			rest, ok = path[len(from):], true
		}
		if from == "." && !ok && filepath.IsLocal(path) {
			rest, ok = "/"+path, true
		}
		if ok && len(from) > longest && (rest == "" || rest[0] == '/' || rest[0] == '\\') {
			moved, longest = filepath.Join(r.To, withSlashes(rest)), len(from)
			if isWindows {
				moved = inAnyCase(r.To, strings.FieldsFunc(rest, isSeparator)...)
			}
		}
	}
	return moved
}

// Source returns the source file that debug information calls path. The
// module's buildID, in hex, may be empty. If there is no such file, the error wraps ErrAbsent.
func (f *Finder) Source(path, buildID string) ([]byte, error) {
	f = f.orZero()
	failure := fmt.Errorf("%s: %w", path, ErrAbsent)
	for _, place := range unique(slices.Concat([]string{f.remap(path)}, f.onThisMachine(path), []string{path})) {
		if place == path && isShare(path) {
			continue
		}
		data, err := readSource(place)
		if err == nil {
			return data, nil
		}
		if !errors.Is(err, ErrAbsent) {
			failure = fmt.Errorf("%s: %w", place, err)
		}
	}
	downloaded, attempts := f.sourceFromDebuginfod(path, buildID)
	if downloaded != "" {
		return readSource(downloaded)
	}
	if i := slices.IndexFunc(attempts, Attempt.Refused); i >= 0 {
		return nil, fmt.Errorf("%s: %w", attempts[i].Path, attempts[i].Err)
	}
	return nil, failure
}

func readSource(path string) ([]byte, error) {
	file, err := object.OpenRegular(path)
	if err != nil {
		return nil, cause(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, cause(path, err)
	case info.Size() > maxSourceSize:
		return nil, fmt.Errorf("it is larger than %d MiB", maxSourceSize>>20)
	}
	// No more than the stated size: files in /proc state none, and some never end.
	data, err := io.ReadAll(io.LimitReader(file, info.Size()))
	if err != nil {
		return nil, cause(path, err)
	}
	return data, nil
}
