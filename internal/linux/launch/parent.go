//go:build linux

package launch

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/launch/inherit"
)

// StartUnderHelper is Start with the helper as the command's parent, for systems that let a process trace only its descendants.
//
// The helper says that it is ready, skink tells it to go on, and it reports the command's start and then its end.
func (c *Command) StartUnderHelper(prepare func(tid int) error) (h Helper, err error) {
	service, err := socketPair()
	if err != nil {
		return h, explainHelper(err)
	}
	reports, err := socketPair()
	if err == nil {
		args := append([]string{HelperName, strconv.Itoa(service[1]), strconv.Itoa(reports[1]), c.Path}, c.Args...)
		err = c.onParentThread(func() (err error) {
			h.PID, err = inherit.ForkExec(self, args, c.Env, service[1], reports[1])
			return err
		})
		_ = unix.Close(reports[1])
		line := os.NewFile(uintptr(reports[0]), HelperName)
		if err != nil {
			err = explainHelper(err)
		} else {
			go awaitEnd(h.PID, 0)
			err = c.instruct(line, h.PID, prepare)
		}
		if err != nil {
			line.Close()
		}
	}
	if _ = unix.Close(service[1]); err != nil {
		_ = unix.Close(service[0])
		return Helper{}, err
	}
	h.Socket, c.Parent = service[0], h.PID
	return h, nil
}

func (c *Command) instruct(line *os.File, helper int, prepare func(tid int) error) error {
	var report end
	if err := binary.Read(line, binary.NativeEndian, &report); err != nil {
		return explainHelper(err)
	}
	if prepare != nil {
		if err := prepare(helper); err != nil {
			return err
		}
	}
	if err := errors.Join(binary.Write(line, binary.NativeEndian, c.Adopts), binary.Read(line, binary.NativeEndian, &report)); err != nil {
		return explainHelper(err)
	}
	if c.PID = int(report.PID); c.PID <= 0 {
		return c.explainStart(syscall.Errno(report.Status))
	}
	go func() {
		if binary.Read(line, binary.NativeEndian, &report) != nil {
			report = c.outliveHelper()
		}
		c.finish(report)
		_, _ = io.Copy(io.Discard, line) // the helper stays the parent of orphans for as long as this is open
	}()
	return nil
}

// outliveHelper waits for a command whose parent was killed, and whose status is lost with it.
func (c *Command) outliveHelper() end {
	for unix.Kill(c.PID, 0) == nil {
		time.Sleep(20 * time.Millisecond)
	}
	return end{Status: 1 << 8}
}

// runParent is the helper's side of StartUnderHelper. It runs on the main thread, to which orphans are given.
func runParent(serve Service, service, reports int, path string, args []string) {
	line := os.NewFile(uintptr(reports), HelperName)
	tell := func(e end) { _ = binary.Write(line, binary.NativeEndian, e) }
	standInForSkink()
	var adopts bool
	if tell(end{}); binary.Read(line, binary.NativeEndian, &adopts) != nil {
		return
	}
	adoptOrphans(adopts)
	command, err := inherit.ForkExec(path, args, os.Environ())
	errno, _ := errors.AsType[syscall.Errno](err)
	if tell(end{PID: int32(command), Status: syscall.WaitStatus(errno)}); err != nil {
		return
	}
	letGoOfFiles()

	reap := func(pid, options int) bool {
		e := awaitEnd(pid, options)
		if int(e.PID) == command && (e.Status.Exited() || e.Status.Signaled()) {
			tell(e)
		}
		return e.PID > 0
	}
	var work sync.WaitGroup
	work.Go(func() { serve(service, func(tid int) { reap(tid, unix.WALL|unix.WNOHANG) }) })
	work.Go(func() { _, _ = io.Copy(io.Discard, line) })
	go func() {
		work.Wait()
		os.Exit(0)
	}()
	for {
		// A child's stops are reported to its parent too if they share a process with the tracer, whose news they are.
		const exited, dumped = 1, 3 // CLD_*
		var news childNews
		switch err := unix.Waitid(unix.P_ALL, 0, news.asSiginfo(), unix.WEXITED|unix.WNOWAIT|unix.WNOTHREAD, nil); {
		case errors.Is(err, unix.ECHILD):
			select {}
		case err == nil && exited <= news.code && news.code <= dumped:
			reap(int(news.pid), unix.WNOHANG)
		default:
			time.Sleep(time.Millisecond)
		}
	}
}

// standInForSkink passes on what the command means for skink when it signals its parent, and
// outlasts the other signals. One that was sent to the whole group has reached skink already.
func standInForSkink() {
	caught, skink, w := make(chan os.Signal, 8), os.Getppid(), startWitness()
	signal.Notify(caught, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2)
	signal.Ignore(unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	others := catchOtherSignals()
	go func() {
		for {
			select {
			case <-others:
			case s := <-caught:
				if sig := s.(syscall.Signal); !w.saw(sig) && os.Getppid() == skink {
					_ = unix.Kill(skink, sig)
				}
			}
		}
	}()
}

// childNews is the siginfo_t that waitid fills.
type childNews struct {
	_, _, code int32
	_          [0]uintptr
	pid        int32
	_          [112]byte
}

func (n *childNews) asSiginfo() *unix.Siginfo { return (*unix.Siginfo)(unsafe.Pointer(n)) }
