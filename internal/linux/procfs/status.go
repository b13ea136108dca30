package procfs

import (
	"os"
	"strconv"
	"strings"
)

// Status is the text of a thread's status file. It is empty if the thread has gone.
type Status string

// ReadStatus returns a thread's status.
func ReadStatus(tid int) Status {
	text, _ := os.ReadFile(Path(tid, "status"))
	return Status(text)
}

// Number returns the first value of any line but the first, or 0 if there is none.
func (s Status) Number(key string, base int) uint64 {
	_, value, _ := strings.Cut(string(s), "\n"+key+":\t")
	if end := strings.IndexAny(value, "\t\n"); end >= 0 {
		value = value[:end]
	}
	n, _ := strconv.ParseUint(value, base, 64)
	return n
}

// Tracer returns the ID of the thread that traces this one, or 0.
func (s Status) Tracer() int { return int(s.Number("TracerPid", 10)) }
