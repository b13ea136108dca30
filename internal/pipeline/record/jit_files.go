package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

const (
	// jitRetry is how often a file is looked for, until it has been found and has something to say.
	jitRetry = 20 * time.Millisecond
	// fileTimeSlack allows for the coarse clock that dates files.
	fileTimeSlack = 100 * time.Millisecond
	maxSnapshot   = 256 << 20
)

// jitFile is a perf map or a jitdump.
type jitFile struct {
	path      string
	newParser func() jit.Parser
	tail      *jit.Tail
	file      *loader.ProcessFile
	info      fs.FileInfo // as of the last look
	fresh     bool        // this process has written to it
	nextTry   time.Duration

	// A JVM writes its whole map anew each time.
	rewritten bool
	unread    bool
	supplied  time.Duration // when it was last read by whoever asks the JVM for it; 0 if nobody does
}

// pollJIT reads what the process has announced since the last time. The last time takes whatever there is.
func (r *Recorder) pollJIT(j *jitProcess, last bool) {
	if j.closed {
		return
	}
	if last || j.side.Now == nil {
		last = true
		defer j.close()
	}
	j.polled = j.now().From
	for _, f := range j.files {
		if (!f.fresh || f.rewritten) && (last || j.polled >= f.nextTry) {
			f.nextTry = j.polled + jitRetry
			if err := f.open(j); err != nil && !errors.Is(err, fs.ErrNotExist) {
				r.Note(fmt.Sprintf("%s was not read: %v.", f.path, err))
			}
		}
		if f.file == nil {
			continue
		}
		r.noteSkipped(f.path, f.read(j, last))
		if last {
			r.noteSkipped(f.path, f.tail.Cut())
		}
	}
}

func (r *Recorder) noteSkipped(path string, err error) {
	if err != nil {
		r.Note(fmt.Sprintf("%s: %v.", path, err))
	}
}

func (f *jitFile) open(j *jitProcess) error {
	file, err := j.side.Open(f.path)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || f.file != nil && os.SameFile(info, f.info) {
		file.Close()
		return err
	}
	f.file.Close()
	f.file, f.info, f.tail = file, info, jit.NewTail(f.newParser)
	if info.Size() > 0 && info.ModTime().Add(fileTimeSlack).Before(j.side.Born) {
		f.tail.Skip(file, info.Size())
		return nil
	}
	f.fresh, f.unread = true, true
	return nil
}

var errStale = errors.New("an earlier process with the same PID left it, and it was skipped")

func (f *jitFile) read(j *jitProcess, last bool) error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	now := jit.Span{From: j.polled, To: j.now().To}
	changed := info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime())
	if f.info = info; changed {
		f.fresh, f.unread = true, true
	}
	switch {
	case !f.fresh && last:
		return errStale
	case !f.fresh:
		return nil
	case !f.rewritten:
		return f.tail.Read(f.file, info.Size(), now)
	case !f.unread || !last && time.Since(info.ModTime()) < jitRetry:
		return nil
	}
	written := now.To - max(time.Since(info.ModTime()), 0)
	if f.supplied != 0 && (!last || written <= f.supplied) {
		return nil // only the map that a JVM writes at its exit does not come through JITSnapshot
	}
	f.unread = false
	text, err := io.ReadAll(io.NewSectionReader(f.file, 0, maxSnapshot))
	if err == nil {
		err = j.table.AddSnapshot(written, text)
	}
	if errors.Is(err, jit.ErrHalfLine) && !last {
		return nil // it is still being written
	}
	return err
}

func (j *jitProcess) now() jit.Span {
	if j.side.Now == nil {
		return jit.Always
	}
	return jit.At(j.side.Now())
}

func (j *jitProcess) close() {
	for _, f := range j.files {
		f.file.Close()
	}
	j.files, j.closed = nil, true
}
