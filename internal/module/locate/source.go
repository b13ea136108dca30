package locate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/binary/object"
)

const maxSourceSize = 64 << 20

// Version is what is known of the source file that was compiled. The zero Version admits any file.
type Version struct {
	Checksum checksum.Sum
	// UsedBy, unless zero, is a time by which the file had been compiled. It counts only if there is no checksum.
	UsedBy time.Time
}

// Admits judges a text that the user or a server offers as the right one.
func (v Version) Admits(text []byte) bool {
	return v.Checksum == "" || v.Checksum == checksum.Unknown || v.Checksum.Matches(text)
}

// check judges the file at a place. Nobody has vouched for it if that is just where the compiler found it.
func (v Version) check(place string, text []byte, vouched bool) error {
	switch {
	case !v.Admits(text):
		return fmt.Errorf("%w; pass --source-map FROM=TO for a copy of the old one", checksum.ErrEdited)
	case !vouched && (v.Checksum == checksum.Unknown || v.Checksum == "" && WrittenAfter(place, v.UsedBy)):
		return fmt.Errorf("%w, to judge by its date; if its text is the same, pass --source-map %[2]s=%[2]s", checksum.ErrEdited, filepath.Dir(place))
	}
	return nil
}

// WrittenAfter reports whether this machine has a file at path that was modified after a time, which may be zero for none.
func WrittenAfter(path string, t time.Time) bool {
	if t.IsZero() || isShare(path) {
		return false
	}
	if t.Nanosecond() == 0 { // archives keep whole seconds
		t = t.Add(time.Second)
	}
	info, err := os.Stat(path)
	return err == nil && info.ModTime().After(t)
}

// Remap says that the sources which were under From when they were compiled are under To now.
type Remap struct{ From, To string }

// remap applies the rule with the longest From that covers whole elements of path. With no such rule it returns nothing.
func (f *Finder) remap(path string) string {
	moved, longest := "", -1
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
// module's buildID, in hex, may be empty. If there is no such file, the error wraps ErrAbsent,
// and if there is only another version of it, checksum.ErrEdited.
func (f *Finder) Source(path, buildID string, want Version) ([]byte, error) {
	f = f.orZero()
	failure := fmt.Errorf("%s: %w", path, ErrAbsent)
	moved := f.remap(path)
	for _, place := range unique(slices.Concat([]string{cmp.Or(moved, path)}, f.onThisMachine(path), []string{path})) {
		if place == path && isShare(path) {
			continue
		}
		data, err := readSource(place)
		if err == nil {
			err = want.check(place, data, place != path || place == moved)
		}
		if err == nil {
			return data, nil
		}
		if !errors.Is(err, ErrAbsent) {
			failure = fmt.Errorf("%s: %w", place, err)
		}
	}
	downloaded, attempts := f.sourceFromDebuginfod(path, buildID)
	if downloaded != "" {
		return readSource(downloaded) // the build ID vouches for it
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
