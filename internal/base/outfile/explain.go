package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

var (
	errFolder   = errors.New("it is a folder")
	errReplaced = errors.New("another file has taken its place")
)

// explain words a failure for the user, who knows nothing of temporary names.
func (f *File) explain(err error) error {
	advice := ""
	switch {
	case errors.Is(err, errFolder):
		advice = "; name a file in it"
	case errors.Is(err, fs.ErrNotExist):
		advice = "; create its folder, or choose another output"
	case errors.Is(err, fs.ErrPermission):
		advice = "; choose an output whose file and folder you may write"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		advice = "; free some space, or choose an output on another disk"
	case !errors.Is(err, fs.ErrClosed):
		advice = "; choose another output"
	}
	return fmt.Errorf("cannot write %s: %w%s", f.Path, cause(err), advice)
}

// cause strips the operation and the path from an error of package os.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err
	}
	return err
}
