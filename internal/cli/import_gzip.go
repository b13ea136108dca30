package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"

	"github.com/skink-profiler/skink/internal/source/perfdata"
)

func (in *input) isGzippedPerfData() bool {
	packed, _ := in.Peek(4096)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return false
	}
	head, _ := io.ReadAll(io.LimitReader(r, 64))
	return perfdata.Is(head)
}

// unpack returns the content as a new file in dir, since a perf.data is described at its end. The caller removes it.
func (in *input) unpack(dir string) (*input, error) {
	file, err := os.CreateTemp(dir, ".skink-unpacked-")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := gzip.NewReader(in)
	if err == nil {
		_, err = io.Copy(file, r)
	}
	var unpacked *input
	if err == nil || errors.Is(err, io.ErrUnexpectedEOF) { // the reader of what is there reports a cut
		unpacked, err = openInput(file.Name())
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return nil, fmt.Errorf("unpacking it: %w", err)
	}
	unpacked.info = in.info
	return unpacked, nil
}
