//go:build !linux

package loader

import (
	"os"
	"time"

	"github.com/skink-profiler/skink/internal/source/event"
)

// compareInode finds no file to be the one that m maps, since Linux made that mapping.
func compareInode(*os.File, *event.Map) (written time.Time, same bool) { return time.Time{}, false }
