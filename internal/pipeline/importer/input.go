package importer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/skink-profiler/skink/internal/base/inflatelimit"
	"github.com/skink-profiler/skink/internal/source/perfdata"
)

// stdinName stands for stdin where a recording is expected.
const stdinName = "-"

// Input is a file or a pipe whose first bytes can be looked at.
type Input struct {
	*bufio.Reader
	whole *io.SectionReader // nil for a pipe
	file  *os.File
	info  fs.FileInfo
}

// Open opens a file, or stdin for -.
func Open(path string) (in *Input, err error) {
	in = &Input{file: os.Stdin}
	if path != stdinName {
		if in.file, err = os.Open(path); err != nil {
			return nil, errors.Unwrap(err)
		}
	}
	if in.info, err = in.file.Stat(); err == nil && in.info.IsDir() {
		err = errors.New("it is a folder; name a recording in it, made without perf's --threads")
	}
	if err != nil {
		in.file.Close()
		return nil, err
	}
	if in.info.Mode().IsRegular() {
		in.whole = io.NewSectionReader(in.file, 0, in.info.Size())
	}
	in.Reader = bufio.NewReaderSize(in.file, 256<<10)
	return in, nil
}

// writtenBy returns a time by which all that has been read was written.
func (in *Input) writtenBy() time.Time {
	const stampLag = 20 * time.Millisecond // of the clock that stamps files
	if in.whole == nil {
		return time.Now()
	}
	if modified := in.info.ModTime(); modified.Nanosecond() != 0 {
		return modified.Add(stampLag)
	}
	return in.info.ModTime().Add(time.Second) // tar and scp keep whole seconds
}

// Close closes the file. It may be called again.
func (in *Input) Close() { in.file.Close() }

// Name is how a message speaks of an input.
func Name(path string) string {
	if path == stdinName {
		return "stdin"
	}
	return path
}

// perfDataRatio leaves room for samples whose 64 KB of stack are nearly all unused.
const perfDataRatio = 800

func (in *Input) isGzippedPerfData() bool {
	packed, _ := in.Peek(4096)
	r, err := inflatelimit.Gunzip(bytes.NewReader(packed))
	if err != nil {
		return false
	}
	head, _ := io.ReadAll(io.LimitReader(r, 64))
	return perfdata.Is(head)
}

// unpack returns the content as a new file in dir, since a perf.data is described at its end. The caller removes it.
func (in *Input) unpack(dir string) (*Input, error) {
	file, err := os.CreateTemp(dir, ".skink-unpacked-")
	if err != nil {
		return nil, err
	}
	r, err := inflatelimit.Gunzip(in)
	if err == nil {
		r.Limit.Ratio = perfDataRatio
		_, err = io.Copy(file, r)
	}
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) { // the reader of what is there reports a cut
		var size int64
		if size, err = file.Seek(0, io.SeekCurrent); err == nil {
			content := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), in.Size())
			return &Input{content, io.NewSectionReader(file, 0, size), file, in.info}, nil
		}
	}
	_, _ = file.Close(), os.Remove(file.Name())
	if errors.Is(err, inflatelimit.ErrRatio) {
		return nil, fmt.Errorf("%w; if you trust it, unpack it first", err)
	}
	return nil, fmt.Errorf("unpacking it: %w", err)
}
