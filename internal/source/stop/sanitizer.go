//go:build linux

package stop

import (
	"bytes"
	"os"
	"path"
	"regexp"
	"slices"
	"sync"
	"syscall"

	"github.com/skink-profiler/skink/internal/linux/procfs"
)

var (
	tracerName       = regexp.MustCompile(`^(gdb(server|-multiarch)?|lldb(-.*)?|strace|ltrace|rr|dlv)$`)
	sanitizerLibrary = regexp.MustCompile(`^lib(clang_rt\.)?(a|l|hwa)san[-.]`)
	leakCheckOff     = regexp.MustCompile(`(^|\x00)[AL]SAN_OPTIONS=([^\x00]*[:, ])?detect_leaks=(0|false|no)\b`)
)

// verdict says whether one of a process's programs traces itself.
type verdict struct {
	image               uint64
	known, tracesItself bool
}

// tracesItself reports whether a process has LeakSanitizer, which traces all its threads at the end and fails
// if one has a tracer just then. Unless it is patient, it reports true until it has found out in the background.
func (p *process) tracesItself(tid int, stat procfs.Stat, patient bool) bool {
	const leastReserve = 32 << 30 // a sanitizer reserves far more address space than this as it starts, if there is so much
	if stat.VirtualSize < leastReserve && !stat.Narrow {
		return false
	}
	v := p.verdict.Load()
	if v != nil && v.image == stat.Image && (v.known || !patient) {
		return !v.known || v.tracesItself
	}
	pending := &verdict{image: stat.Image}
	p.verdict.Store(pending)
	find := func() bool {
		found := p.sanitizers.checksLeaks(tid)
		p.verdict.CompareAndSwap(pending, &verdict{stat.Image, true, found})
		return found
	}
	if patient {
		return find()
	}
	go find()
	return true
}

// sanitizers remembers which executables hold the runtime, since a build runs the same ones again and again.
type sanitizers struct{ byFile sync.Map }

func (s *sanitizers) checksLeaks(tid int) bool {
	mappings, _ := procfs.Maps(tid)
	has := slices.ContainsFunc(mappings, func(m procfs.Mapping) bool { return sanitizerLibrary.MatchString(path.Base(m.Path)) })
	if !has && !s.isLinkedInto(procfs.Path(tid, "exe")) {
		return false
	}
	environment, _ := os.ReadFile(procfs.Path(tid, "environ"))
	return !leakCheckOff.Match(environment)
}

func (s *sanitizers) isLinkedInto(executable string) bool {
	file, err := os.Open(executable)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	stat := info.Sys().(*syscall.Stat_t)
	version := [...]uint64{stat.Dev, stat.Ino, uint64(info.ModTime().UnixNano())}
	found, known := s.byFile.Load(version)
	if !known {
		found = holdsLeakSanitizer(file)
		s.byFile.Store(version, found)
	}
	return found.(bool)
}

// holdsLeakSanitizer looks for a message of the runtime, which stripping leaves in, or for the name of its library,
// which may not have been loaded yet. Constants lie near the start of a file, before its debug information.
func holdsLeakSanitizer(file *os.File) bool {
	// In parts, or skink would find them in itself.
	signs := [][]byte{
		bytes.Join([][]byte{[]byte("LeakSanitizer"), []byte("does not work under ptrace")}, []byte{' '}),
		bytes.Join([][]byte{[]byte("\x00libasan"), []byte("so.")}, []byte{'.'}),
	}
	const searched, overlap = 256 << 20, 64
	buf := make([]byte, 256<<10)
	for offset := 0; offset < searched; offset += len(buf) - overlap {
		n, err := file.ReadAt(buf, int64(offset))
		if found := bytes.Contains(buf[:n], signs[0]) || offset == 0 && bytes.Contains(buf[:n], signs[1]); found || err != nil {
			return found
		}
	}
	return false
}
