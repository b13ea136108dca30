//go:build amd64 || arm64 || arm || 386

package label

import (
	"runtime"
	"slices"
	_ "unsafe" // for linkname

	"golang.org/x/sys/unix"
)

// getm returns the start of the runtime's record of the running thread, which holds the thread's ID.
// Asking the kernel for that would cost more than all the rest of a marker.
//
//go:linkname getm runtime.getm
func getm() *[32]uint32

var threadIDAt = -1

// findThreadID looks for the ID in the record, whose layout is the runtime's own, and trusts only a single match.
func findThreadID() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	record, id := *getm(), uint32(unix.Gettid())
	if i := slices.Index(record[:], id); i >= 0 && !slices.Contains(record[i+1:], id) {
		threadIDAt = i
	}
}

func threadID() uint32 {
	if threadIDAt < 0 {
		return uint32(unix.Gettid())
	}
	return getm()[threadIDAt]
}
