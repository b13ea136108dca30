package object

import (
	"errors"
	"fmt"
	"math"
	"os"
)

// Open maps and parses the binary at path, which may lead into a zip archive: app.apk!/lib/libfoo.so.
// A dSYM bundle opens as its debug file.
func Open(path string) (*File, error) { return OpenSlice(path, Want{}) }

// OpenSlice is Open for a file that may be a universal binary.
func OpenSlice(path string, want Want) (*File, error) {
	file, err := OpenRegular(path)
	if errors.Is(err, os.ErrNotExist) && InArchive(path) {
		return openMember(path, want)
	}
	if errors.Is(err, ErrNotRegular) {
		if paths := BundleFiles(path); paths != nil {
			return openBundle(path, paths, want)
		}
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return mapPart(path, file, 0, math.MaxInt, want)
}

// Map parses an open file under the name path. The result outlives file.
func Map(path string, file *os.File) (*File, error) {
	return mapPart(path, file, 0, math.MaxInt, Want{})
}

func mapPart(path string, file *os.File, offset, size uint64, want Want) (*File, error) {
	data, release, err := mapWhole(path, file)
	if err != nil {
		return nil, err
	}
	data = (&File{data: data}).clip(offset, size)
	var f *File
	if fault := Guard(func() { f, err = parseSlice(path, data, want) }); fault != nil {
		err = fmt.Errorf("%s: %w", path, fault)
	}
	if err != nil {
		return nil, errors.Join(err, release())
	}
	f.release = release
	if info, err := file.Stat(); err == nil {
		f.Written = info.ModTime()
	}
	return f, nil
}

// MapBytes maps a file of any kind. Read it under Guard.
func MapBytes(path string) (data []byte, release func() error, err error) {
	file, err := OpenRegular(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	return mapWhole(path, file)
}

func mapWhole(path string, file *os.File) (data []byte, release func() error, err error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, nil, err
	case !info.Mode().IsRegular():
		return nil, nil, notRegular(path)
	case info.Size() == 0:
		return nil, nil, fmt.Errorf("%s: the file is empty", path)
	case info.Size() > math.MaxInt:
		return nil, nil, fmt.Errorf("%s: too large for a 32-bit skink", path)
	}
	if data, release, err = mapFile(file, int(info.Size())); err != nil {
		return nil, nil, fmt.Errorf("%s: map: %w", path, err)
	}
	return data, track(path, data, release), nil
}
