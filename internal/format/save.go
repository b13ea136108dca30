// Package format moves profiles between memory and files.
//
// It owns compression, telling a file's kind by its content, and the messages for a file that cannot
// be opened. Each encoding has a package below it.
package format

import (
	"bufio"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/skink-profiler/skink/internal/base/outfile"
	"github.com/skink-profiler/skink/internal/format/firefox"
	"github.com/skink-profiler/skink/internal/profile"
)

// Save writes p to out, gzipped unless its name ends in .json, and commits it.
func Save(out *outfile.File, p *profile.Profile) error {
	defer out.Discard()
	write := writeGzipped
	if strings.EqualFold(filepath.Ext(out.Path), ".json") {
		write = firefox.Write
	}
	if err := write(out, p); err != nil {
		return err
	}
	return out.Commit()
}

func writeGzipped(w io.Writer, p *profile.Profile) error {
	buffered := bufio.NewWriterSize(w, 64<<10) // the compressor writes a few hundred bytes at a time
	zw, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := firefox.Write(zw, p); err != nil {
		return err
	}
	if err := zw.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}
