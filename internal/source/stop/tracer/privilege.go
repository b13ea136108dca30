//go:build linux

package tracer

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

// Privileged reports whether this process may trace any other, and so takes no privilege from a set-uid program.
var Privileged = sync.OnceValue(func() bool {
	return procfs.ReadStatus(os.Getpid()).Number("CapEff", 16)&(1<<unix.CAP_SYS_PTRACE) != 0
})

// MayLosePrivilege reports whether a process that ran a set-uid program would do so without its privilege if it were traced.
func MayLosePrivilege(pid int) bool {
	return !Privileged() && procfs.ReadStatus(pid).Number("NoNewPrivs", 10) == 0
}

// execAgain returns the exec that a process has just made, if being traced has cost it the privilege of its new program.
// The kernel decides that before the tracer hears of the exec, so the only cure is to make it again, untraced.
func execAgain(pid int, regs *registers) *invocation {
	exe := procfs.Path(pid, "exe")
	program, err := os.Stat(exe)
	if err != nil || !MayLosePrivilege(pid) {
		return nil
	}
	if _, none := unix.Getxattr(exe, "security.capability", nil); none != nil && program.Mode()&(fs.ModeSetuid|fs.ModeSetgid) == 0 {
		return nil
	}
	// A new stack holds the number of arguments, the two lists that the exec was given, and the auxiliary vector.
	c := &call{Task: event.Task{PID: pid, TID: pid}, arch: regs.arch}
	word, sp := uint64(c.arch.PtrSize()), uint64(regs.sp())
	arguments := sp + word
	environment := arguments + (c.word(c.memory(sp, int(word)))+1)*word
	path := c.execPath(environment)

	name, _, _ := bytes.Cut(c.text(path), []byte{0})
	from := "cwd/"
	if filepath.IsAbs(string(name)) {
		from = "root/"
	}
	// It is another file if the program is a script's interpreter, or was run through a descriptor.
	if named, err := os.Stat(procfs.Path(pid, from+string(name))); err != nil || !os.SameFile(named, program) {
		return nil
	}
	return &invocation{numberOf(c.arch, "execve"), [6]uint64{path, arguments, environment}}
}

// execPath returns the address of the path that the exec was given.
func (c *call) execPath(environment uint64) uint64 {
	const execName, mostBytes = 31, 4 << 20 // AT_EXECFN
	words := c.memory(environment, mostBytes)
	for c.word(words) != 0 { //nolint:revive // it skips the environment
	}
	for key := c.word(words); key != 0; key = c.word(words) {
		if value := c.word(words); key == execName {
			return value
		}
	}
	return 0
}

func (c *call) text(address uint64) []byte {
	memory := c.memory(address, unix.PathMax)
	return memory.Bytes(memory.Len())
}
