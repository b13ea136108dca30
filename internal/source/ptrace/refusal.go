//go:build linux

package ptrace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/procfs"
)

const forbiddenByPolicy = "a seccomp filter or a security module forbids it; in a container, add the SYS_PTRACE capability"

// explainRefusal adds the cause and the way out to a failure to trace a thread.
func explainRefusal(tid int, err error) error {
	id, gone := procfs.Identify(tid)
	if gone != nil || id.Exited {
		return fmt.Errorf("process %d has exited: %w", tid, unix.ESRCH)
	}
	if errors.Is(err, fs.ErrPermission) {
		err = unix.EPERM
	} else if !errors.Is(err, unix.ENOSYS) {
		return fmt.Errorf("cannot trace process %d: %w", id.PID, err)
	}
	return fmt.Errorf("cannot trace process %d: %w: %s", id.PID, err, obstacle(id))
}

func obstacle(id procfs.Identity) string {
	const capable = "run skink as root, or give it CAP_SYS_PTRACE"
	privileged := procfs.ReadStatus(os.Getpid()).Number("CapEff", 16)&(1<<unix.CAP_SYS_PTRACE) != 0
	scope, _ := procfs.Sysctl("kernel.yama.ptrace_scope")
	_, hidden := os.Readlink(procfs.Path(id.TID, "exe"))
	switch tracer := procfs.ReadStatus(id.TID).Tracer(); {
	case tracer != 0:
		return fmt.Sprintf("it is already traced by %q (%d), and can have only one tracer; detach that first", procfs.Name(tracer), tracer)
	case scope == 3:
		return "kernel.yama.ptrace_scope is 3, which forbids all tracing until the next boot"
	case privileged:
	case id.UID != os.Getuid():
		return fmt.Sprintf("it belongs to another user (%d); run skink as that user or as root, or give it CAP_SYS_PTRACE", id.UID)
	case errors.Is(hidden, fs.ErrPermission):
		return "it has other privileges than skink, or has made itself undumpable; " + capable
	case scope == 2 || scope == 1 && id.ParentPID != os.Getpid():
		return fmt.Sprintf("kernel.yama.ptrace_scope is %d; %s, or run: sudo sysctl kernel.yama.ptrace_scope=0", scope, capable)
	}
	return forbiddenByPolicy
}

var errSanitizer = errors.New("it is built with a sanitizer, which traces the program itself")

var sanitizerLibrary = regexp.MustCompile(`^lib(clang_rt\.)?(a|l|t|m|hwa)san[-.]`)

// Borrowable says why a process must not be traced even for a moment, if so. The answer holds until its next exec.
func Borrowable(pid int) error {
	if tracer := procfs.ReadStatus(pid).Tracer(); tracer != 0 {
		return fmt.Errorf("it is already traced by %q (%d)", procfs.Name(tracer), tracer)
	}
	tids, _ := procfs.Threads(pid)
	for _, tid := range tids {
		if mappings, _ := procfs.Maps(tid); len(mappings) > 0 {
			for _, m := range mappings {
				if sanitizerLibrary.MatchString(path.Base(m.Path)) {
					return errSanitizer
				}
			}
			if holdsLeakSanitizer(procfs.Path(tid, "exe")) {
				return errSanitizer
			}
			break
		}
	}
	return nil
}

// holdsLeakSanitizer looks for a message of the runtime, which stripping leaves in.
// Constants lie near the start of a file, before its debug information.
func holdsLeakSanitizer(executable string) bool {
	// In two parts, or skink would find the message in itself.
	message := bytes.Join([][]byte{[]byte("LeakSanitizer"), []byte("does not work under ptrace")}, []byte{' '})
	const searched = 256 << 20
	file, err := os.Open(executable)
	if err != nil {
		return false
	}
	defer file.Close()
	buf := make([]byte, 256<<10)
	for offset := 0; offset < searched; offset += len(buf) - len(message) {
		n, err := file.ReadAt(buf, int64(offset))
		if found := bytes.Contains(buf[:n], message); found || err != nil {
			return found
		}
	}
	return false
}
