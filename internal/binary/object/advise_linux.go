package object

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// evict takes pages of a mapped file out of this process's memory. They come back if they are read again.
func evict(mapped []byte) { advise(mapped, unix.MADV_DONTNEED) }

// preferHugePages saves most of the page faults in filling a large buffer.
func preferHugePages(buffer []byte) { advise(buffer, unix.MADV_HUGEPAGE) }

// advise covers the pages that lie wholly within b. A kernel that refuses costs only time or memory.
func advise(b []byte, advice int) {
	page := uintptr(os.Getpagesize())
	b = b[min(len(b), int(-uintptr(unsafe.Pointer(unsafe.SliceData(b)))%page)):]
	if b = b[:len(b)-len(b)%int(page)]; len(b) > 0 {
		_ = unix.Madvise(b, advice)
	}
}
