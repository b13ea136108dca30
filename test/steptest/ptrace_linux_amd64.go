package steptest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// Tracee is a Stepper for a native program, with its threads and vfork children.
// The goroutine that starts it must be the one to use and close it.
type Tracee struct {
	Arch arch.Arch

	pid     int
	mem     *os.File
	last    int          // the thread that is stopped; zero before the first stop
	handler map[int]bool // threads that have been given a signal
	exited  bool
}

// Start starts a program, and stops it at its first instruction: the dynamic loader's, if it has one.
func Start(path string) (*Tracee, error) {
	runtime.LockOSThread()
	pid, err := syscall.ForkExec(path, []string{path}, &syscall.ProcAttr{
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Ptrace: true, Setpgid: true},
	})
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	t := &Tracee{pid: pid, handler: map[int]bool{}}
	if _, _, err = t.wait(); err == nil {
		err = unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEVFORK|unix.PTRACE_O_EXITKILL)
	}
	if err == nil {
		const compatCS = 0x23
		var regs unix.PtraceRegs
		if err, t.Arch = transferRegs(unix.PTRACE_GETREGS, pid, &regs), arch.AMD64; regs.Cs == compatCS {
			t.Arch = arch.I386
		}
	}
	if err == nil {
		t.mem, err = os.Open(t.procFile("mem"))
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// SkipLoader runs at full speed to the program's own entry point.
func (t *Tracee) SkipLoader() error {
	const atEntry = 9
	auxv, err := os.ReadFile(t.procFile("auxv"))
	if err != nil {
		return err
	}
	var entry [8]byte
	for word := t.Arch.PtrSize(); len(auxv) >= 2*word; auxv = auxv[2*word:] {
		if binary.LittleEndian.Uint32(auxv) == atEntry {
			copy(entry[:], auxv[word:2*word])
		}
	}
	return t.runTo(binary.LittleEndian.Uint64(entry[:]))
}

func (t *Tracee) runTo(entry uint64) error {
	const int3 = 0xcc
	original := make([]byte, 1)
	t.Read(addr.Runtime(entry), original)
	if _, err := unix.PtracePokeText(t.pid, uintptr(entry), []byte{int3}); err != nil {
		return err
	}
	if err := unix.PtraceCont(t.pid, 0); err != nil {
		return err
	}
	if _, _, err := t.wait(); err != nil {
		return err
	}
	var regs unix.PtraceRegs
	if err := transferRegs(unix.PTRACE_GETREGS, t.pid, &regs); err != nil {
		return err
	}
	regs.Rip = entry
	_, err := unix.PtracePokeText(t.pid, uintptr(entry), original)
	return errors.Join(err, transferRegs(unix.PTRACE_SETREGS, t.pid, &regs))
}

// Next implements Stepper.
func (t *Tracee) Next() (Stop, error) {
	if t.last == 0 {
		return t.stop(t.pid)
	}
	if err := step(t.last, 0); err != nil {
		return Stop{}, err
	}
	for {
		thread, status, err := t.wait()
		switch signal := status.StopSignal(); {
		case err != nil:
			return Stop{}, err
		case !status.Stopped() && thread == t.pid:
			if t.exited = true; status != 0 {
				return Stop{}, fmt.Errorf("the program ended with wait status %#x", uint32(status))
			}
			return Stop{}, io.EOF
		case !status.Stopped():
		case status.TrapCause() > 0, signal == unix.SIGCHLD: // inside clone, or ignored
			err = step(thread, 0)
		case signal == unix.SIGTRAP, signal == unix.SIGSTOP: // after a step, or new
			return t.stop(thread)
		default:
			t.handler[thread] = true
			err = step(thread, signal)
		}
		if err != nil {
			return Stop{}, err
		}
	}
}

// transferRegs uses the old requests, whose layout is the tracer's even for a 32-bit tracee.
func transferRegs(request uintptr, thread int, regs *unix.PtraceRegs) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(thread), 0, uintptr(unsafe.Pointer(regs)), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func step(thread int, signal unix.Signal) error {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SINGLESTEP, uintptr(thread), 0, uintptr(signal), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func (t *Tracee) wait() (thread int, status unix.WaitStatus, err error) {
	for {
		if thread, err = unix.Wait4(-t.pid, &status, unix.WALL, nil); !errors.Is(err, unix.EINTR) {
			return thread, status, err
		}
	}
}

func (t *Tracee) stop(thread int) (Stop, error) {
	var r unix.PtraceRegs
	err := transferRegs(unix.PTRACE_GETREGS, thread, &r)
	s := Stop{Thread: thread, Signalled: t.handler[thread]}
	s.Regs.PC = addr.Runtime(r.Rip)
	values, mask := []uint64{r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15}, ^uint64(0)
	if t.Arch == arch.I386 {
		values, mask = []uint64{r.Rax, r.Rcx, r.Rdx, r.Rbx, r.Rsp, r.Rbp, r.Rsi, r.Rdi}, 1<<32-1
	}
	for reg, v := range values {
		s.Regs.Set(arch.Reg(reg), v&mask)
	}
	t.last, t.handler[thread] = thread, false
	return s, err
}

// Read implements Stepper.
func (t *Tracee) Read(a addr.Runtime, buf []byte) int {
	n, _ := t.mem.ReadAt(buf, int64(a))
	return n
}

// Mappings implements Stepper.
func (t *Tracee) Mappings() ([]Mapping, error) {
	text, err := os.ReadFile(t.procFile("maps"))
	var mappings []Mapping
	for line := range strings.Lines(string(text)) {
		var m Mapping
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &m.Start, &m.End, &access, &m.Offset); err != nil {
			return nil, err
		}
		if i := strings.IndexAny(line, "/["); i >= 0 && strings.Contains(access, "x") {
			if m.Path = strings.TrimSpace(line[i:]); m.Path[0] == '/' || m.Path == VDSO {
				mappings = append(mappings, m)
			}
		} else if strings.Contains(access, "x") {
			mappings = append(mappings, m)
		}
	}
	return mappings, err
}

func (t *Tracee) procFile(name string) string { return fmt.Sprintf("/proc/%d/%s", t.pid, name) }

// Close kills the program if it still runs.
func (t *Tracee) Close() {
	if !t.exited && unix.Kill(-t.pid, unix.SIGKILL) == nil {
		for err := error(nil); err == nil; {
			_, _, err = t.wait()
		}
	}
	t.mem.Close()
	runtime.UnlockOSThread()
}
