//go:build linux

package ptrace

import (
	"bytes"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/procfs"
)

// files reads files under /proc again and again. Opening one costs several
// times as much as reading it, so they stay open while descriptors last.
type files struct {
	limit int // descriptors from here on are left to the rest of skink
	text  [1024]byte
}

// procFile is a descriptor, or 0 while the file is not open.
type procFile int

func newFiles() files {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return files{limit: int(min(limit.Cur, 1<<20) / 2)}
}

func (f *procFile) open(tid int, name string) error {
	if *f != 0 {
		return nil
	}
	fd, err := unix.Open(procfs.Path(tid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		*f = procFile(fd)
	}
	return err
}

func (f *procFile) close() {
	if *f != 0 {
		_ = unix.Close(int(*f))
		*f = 0
	}
}

// release closes f if descriptors are short.
func (fs *files) release(f *procFile) {
	if int(*f) >= fs.limit {
		f.close()
	}
}

// read returns a short file's text, which is valid until the next call.
func (fs *files) read(f *procFile, tid int, name string) ([]byte, error) {
	if err := f.open(tid, name); err != nil {
		return nil, err
	}
	n, err := unix.Pread(int(*f), fs.text[:], 0)
	fs.release(f)
	return fs.text[:max(n, 0)], err
}

// counters are a thread's schedstat. They are exact while it is stopped or blocked.
// On a CPU, run is as old as the last tick; in a queue, delay lacks the present wait.
type counters struct {
	run, delay time.Duration
	slices     int64 // times that it was given a CPU
}

func parseCounters(text []byte) counters {
	var values [3]int64
	for i := range values {
		var field []byte
		field, text, _ = bytes.Cut(text, []byte{' '})
		for _, digit := range bytes.TrimSpace(field) {
			values[i] = 10*values[i] + int64(digit-'0')
		}
	}
	return counters{time.Duration(values[0]), time.Duration(values[1]), values[2]}
}

// count reads a thread's counters. If it has gone, they stay as they were.
func (s *Sampler) count(t *thread) counters {
	if text, err := s.files.read(&t.schedstat, t.TID, "schedstat"); err == nil && len(text) > 0 {
		c := parseCounters(text)
		t.process.counted += c.run - t.latest.run
		t.latest = c
	}
	return t.latest
}
