package steptest

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/test/testenv"
)

// guestBase is where the program's address zero lies in the emulator.
const guestBase = 1 << 40

// maxSteps ends a loop that stepping keeps from making progress.
const maxSteps = 100_000

type emulator struct {
	command, cpu, sysroot string
	callNumber            arch.Reg
	// System calls.
	sigaction, rtSigreturn, sigreturn, clone uint64
}

var emulators = map[arch.Arch]emulator{
	arch.ARM64: {"qemu-aarch64", "max,pauth-impdef=on", "/usr/aarch64-linux-gnu", 8, 134, 139, 139, 220},
	arch.ARM:   {"qemu-arm", "cortex-a15", "/usr/arm-linux-gnueabihf", 7, 174, 173, 119, 120},
}

// linuxSignals translates gdb's numbers for the signals that a program may handle: SIGSEGV, SIGUSR1 and SIGUSR2.
var linuxSignals = map[uint64]uint64{11: 11, 30: 10, 31: 12}

// Emulated is a Stepper for an ARM or arm64 program under qemu-user. It steps
// only the first thread, since that gdb stub cannot hold one thread while another runs.
type Emulated struct {
	emulator
	arch   arch.Arch
	path   string
	cmd    *exec.Cmd
	stub   remote
	mem    *os.File
	last   *Stop
	steps  int
	signal uint64 // gdb's number for the signal that caused the last stop

	handlers    map[uint64]addr.Runtime // by Linux's signal number
	interrupted []addr.Runtime          // where each running handler goes back to
	trampoline  addr.Runtime
	failedStore addr.Runtime // the last exclusive store, which a step always makes fail
}

// Emulate starts a program with the cross toolchain's libraries, and stops it at its first instruction.
func Emulate(t testing.TB, a arch.Arch, path string) *Emulated {
	t.Helper()
	e := &Emulated{emulator: emulators[a], arch: a, path: path, handlers: map[uint64]addr.Runtime{}}
	// A socket's path is short, and a test's own folder may not be.
	dir, err := os.MkdirTemp("", "gdb") //nolint:usetesting // as above
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // holds only the socket
	socket := filepath.Join(dir, "s")
	e.cmd = exec.Command(testenv.Tool(t, e.command), "-cpu", e.cpu, "-L", e.sysroot, "-B", strconv.FormatUint(guestBase, 10), "-g", socket, path)
	e.cmd.Env, e.cmd.Stderr = []string{}, os.Stderr
	if err := e.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.close)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if e.stub.conn, err = net.Dial("unix", socket); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	e.stub.in = bufio.NewReader(e.stub.conn)
	if e.mem, err = os.Open(e.procFile("mem")); err != nil {
		t.Fatal(err)
	}
	return e
}

// SkipLoader runs at full speed to the program's own entry point.
func (e *Emulated) SkipLoader() error {
	entry, err := e.entry()
	if err != nil {
		return err
	}
	return e.runTo("c", entry)
}

// Next implements Stepper.
func (e *Emulated) Next() (Stop, error) {
	var stop Stop
	var err error
	if e.steps++; e.steps > maxSteps {
		return stop, fmt.Errorf("the program is stuck near %v", e.last.Regs.PC)
	}
	if e.last != nil {
		stop.Signalled, err = e.resume()
	}
	if err == nil {
		err = e.readRegisters(&stop)
	}
	if lr, _ := stop.Regs.Get(e.arch.LR()); stop.Signalled && e.arch == arch.ARM64 {
		e.trampoline = addr.Runtime(lr)
	}
	e.last = &stop
	return stop, err
}

// resume runs one instruction, or enters a handler. A step of the stub's that
// starts with a signal or a system call runs an instruction too many, so those use a breakpoint.
func (e *Emulated) resume() (signalled bool, err error) {
	regs := &e.last.Regs
	if handler := e.handlers[linuxSignals[e.signal]]; handler != 0 {
		e.interrupted = append(e.interrupted, regs.PC)
		return true, e.runTo(fmt.Sprintf("C%02x", e.signal), handler)
	}
	w := e.word(regs.PC&^1, 4)
	switch exclusive, loads := exclusiveAccess(e.arch, regs.PC, w); {
	case exclusive && !loads:
		e.failedStore = regs.PC
	case exclusive && e.failedStore-regs.PC < 64:
		// The second try runs in one go. It may branch over the store.
		after := e.failedStore + 4
		e.failedStore = 0
		return false, e.runTo("c", after, after+2, after+4, after+6, after+8, after+12)
	}
	size := systemCallSize(e.arch, regs.PC, w)
	number, _ := regs.Get(e.callNumber)
	const cloneThread = 0x10000
	flags, _ := regs.Get(0)
	switch {
	case size == 0 || e.last.Skips, number == e.clone && flags&cloneThread != 0: // a new thread would inherit the breakpoint
		return false, e.run("s")
	case number == e.sigreturn, number == e.rtSigreturn:
		last := len(e.interrupted) - 1
		back := e.interrupted[last]
		e.interrupted = e.interrupted[:last]
		return false, e.runTo("c", back)
	case number == e.sigaction:
		signal, _ := regs.Get(0)
		if action, _ := regs.Get(1); action != 0 {
			e.handlers[signal] = addr.Runtime(e.word(addr.Runtime(action), e.arch.PtrSize()))
		}
	}
	return false, e.runTo("c", regs.PC+size)
}

func (e *Emulated) runTo(command string, goals ...addr.Runtime) error {
	breakpoints := func(action string) error {
		for _, goal := range goals {
			if _, err := e.stub.ask("%s,%x,4", action, uint64(goal&^1)); err != nil {
				return err
			}
		}
		return nil
	}
	if err := breakpoints("Z0"); err != nil {
		return err
	}
	if err := e.run(command); err != nil {
		return err
	}
	return breakpoints("z0")
}

func (e *Emulated) run(command string) error {
	reply, err := e.stub.ask("%s", command)
	switch {
	case err != nil:
		return err
	case reply == "W00":
		return io.EOF
	case reply[0] != 'T' && reply[0] != 'S':
		return fmt.Errorf("the program ended with %s", reply)
	}
	if e.signal, err = strconv.ParseUint(reply[1:3], 16, 8); e.signal == 11 && e.handlers[11] == 0 {
		return errors.New("the program crashed")
	}
	return err
}

func (e *Emulated) readRegisters(stop *Stop) error {
	reply, err := e.stub.ask("g")
	if err != nil {
		return err
	}
	data, err := hex.DecodeString(reply)
	if err != nil {
		return err
	}
	if e.arch == arch.ARM64 {
		for reg := range arch.Reg(arch.RegCount) {
			stop.Regs.Set(reg, binary.LittleEndian.Uint64(data[8*int(reg):]))
		}
		stop.Regs.PC = addr.Runtime(binary.LittleEndian.Uint64(data[8*arch.RegCount:]))
		return nil
	}
	const pc = 15
	for reg := range arch.Reg(pc + 1) {
		stop.Regs.Set(reg, uint64(binary.LittleEndian.Uint32(data[4*reg:])))
	}
	at, cpsr := addr.Runtime(binary.LittleEndian.Uint32(data[4*pc:])), binary.LittleEndian.Uint32(data[len(data)-4:])
	stop.Regs.PC, stop.Skips = at|addr.Runtime(cpsr>>5&1), conditionFails(cpsr, uint32(e.word(at, 4)))
	return nil
}

// Read implements Stepper.
func (e *Emulated) Read(a addr.Runtime, buf []byte) int {
	n, _ := e.mem.ReadAt(buf, guestBase+int64(a))
	return n
}

func (e *Emulated) word(a addr.Runtime, size int) uint64 {
	var word [8]byte
	e.Read(a, word[:size])
	return binary.LittleEndian.Uint64(word[:])
}

func (e *Emulated) procFile(name string) string {
	return fmt.Sprintf("/proc/%d/%s", e.cmd.Process.Pid, name)
}

//nolint:errcheck // the program may have ended
func (e *Emulated) close() {
	e.cmd.Process.Kill()
	e.cmd.Wait()
	e.mem.Close()
	if e.stub.conn != nil {
		e.stub.conn.Close()
	}
}
