//go:build !unix

package object

import (
	"io"
	"os"
)

func mapFile(file *os.File, size int) (data []byte, release func() error, err error) {
	data = make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, int64(size)), data)
	return data, func() error { return nil }, err
}
