package object

import (
	"os"

	"github.com/skink-profiler/skink/internal/base/mounts"
)

func mapFile(file *os.File, size int) (data []byte, release func() error, err error) {
	return mounts.Map(file, size)
}
