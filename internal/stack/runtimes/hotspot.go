//go:build linux

package runtimes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/event"
)

// HotSpot takes commands on a socket in /tmp. It opens that at start-up if told to, or
// else on a SIGQUIT that finds a trigger file. Any other SIGQUIT prints all its threads.
const (
	attachSocket  = ".java_pid%d"
	attachTrigger = ".attach_pid%d"
	// A request is the protocol's version, an operation and three arguments.
	perfMapRequest = "1\x00jcmd\x00Compiler.perfmap\x00\x00\x00"

	patience   = 10 * time.Second // for one answer
	maxMapSize = 256 << 20

	// The pause between maps is a part of the time so far, since a JVM compiles most when it is young,
	// and a multiple of what the last one took, since it compiles nothing meanwhile.
	firstMapPause, lastMapPause = 100 * time.Millisecond, 10 * time.Second
	ageShare, costShare         = 4, 20
)

var (
	errNotListening = errors.New("it takes no commands; attaching may be switched off (-XX:+DisableAttachMechanism)")
	errNoCommand    = errors.New("it has no Compiler.perfmap, which came with Java 16")
)

// askForMaps takes maps until the process or the recording ends, and reports whether it asked for any.
func (w *watcher) askForMaps() (asked bool) {
	k := w.keeper
	var failure error
	began, pause, got, signalled := time.Now(), time.Duration(0), false, false
	for last := false; !last && !errors.Is(failure, errNoCommand); {
		select {
		case <-time.After(pause):
		case <-w.exited:
		case <-k.ending:
		case <-k.closing:
		}
		if isClosed(w.exited) || isClosed(k.closing) {
			break
		}
		last = isClosed(k.ending)
		if !signalled && !w.tmp.holds(w.fileName(attachSocket)) && w.takesSignal() {
			signalled = true
			w.startListener()
		}
		start := time.Now()
		sent, err := w.askForMap()
		asked, got, failure = asked || sent, got || err == nil, err
		pause = max(min(time.Since(began)/ageShare, lastMapPause), firstMapPause, costShare*time.Since(start))
	}
	if !procfs.Alive(w.pid) && (w.ownFiles || k.switches.addedTo(w.invocation)) {
		got = got || w.tmp.holds(w.fileName(perfMap)) // the recorder reads the one written at exit
	}
	if !got && failure != nil {
		if errors.Is(failure, errNotListening) && !procfs.Alive(w.pid) {
			failure = errors.New("it ended before it could be asked, or attaching is switched off; from Java 16 on, " +
				"give it -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit")
		}
		k.note(fmt.Sprintf("A JVM gave no names for its code: %v.", failure))
	}
	return asked
}

// askForMap does what `jcmd PID Compiler.perfmap` does, and reports whether the request went out.
func (w *watcher) askForMap() (sent bool, err error) {
	name := w.fileName(perfMap)
	if w.tmp.holds(name) && !w.tmp.with(name, unix.S_IFREG, w.uid, func(string) {}) {
		return false, fmt.Errorf("it would write to /tmp/%s, which is a link or another user's; remove that", name)
	}
	conn, err := w.connect()
	if err != nil {
		return false, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := io.WriteString(conn, perfMapRequest); err != nil {
		return false, errNotListening
	}
	const maxAnswer = 4096
	answer, err := io.ReadAll(io.LimitReader(conn, maxAnswer))
	switch status, _, _ := strings.Cut(string(answer), "\n"); {
	case bytes.Contains(answer, []byte("Unknown diagnostic command")):
		return false, errNoCommand
	case errors.Is(err, os.ErrDeadlineExceeded):
		return true, fmt.Errorf("it did not answer in %v; is it stopped?", patience)
	case status != "0":
		return true, errors.New("it refused the request; run skink as the same user and group")
	}
	at := event.Now()
	text := w.tmp.read(name, w.uid, maxMapSize)
	if len(text) == 0 {
		return true, errors.New("it wrote no map; it must be able to write to its /tmp")
	}
	if bytes.HasSuffix(text, []byte("\n")) { // or else it is being written anew at exit
		w.keeper.deliver(Map{PID: w.pid, Time: at, Text: text})
	}
	return true, nil
}

// connect opens the attach socket, if it is this very process that listens there.
func (w *watcher) connect() (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	err = errNotListening
	w.tmp.with(w.fileName(attachSocket), unix.S_IFSOCK, w.uid, func(path string) {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: path})
	})
	if err == nil {
		if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil && int(peer.Pid) == w.pid {
			return os.NewFile(uintptr(fd), "attach socket"), nil
		}
	}
	_ = unix.Close(fd)
	return nil, errNotListening
}

// takesSignal reports whether a SIGQUIT is sure to start the listener, and to do nothing else.
func (w *watcher) takesSignal() bool {
	options := w.optionsFor(jvm)
	if strings.Contains(options, "+StartAttachListener") { // it is about to
		return false
	}
	tids, _ := procfs.Threads(w.pid)
	var threads []string
	for _, tid := range tids {
		threads = append(threads, procfs.Name(tid))
	}
	// There is no dispatcher under -Xrs. The service thread starts once attaching is set up. Linux cuts names at 15 bytes.
	if !slices.Contains(threads, "Signal Dispatch") || !slices.Contains(threads, "Service Thread") || slices.Contains(threads, "Attach Listener") ||
		procfs.ReadStatus(w.pid).Number("SigCgt", 16)&(1<<(unix.SIGQUIT-1)) == 0 {
		return false
	}
	if allowed, known := w.advertisesAttach(); known {
		return allowed
	}
	program, _ := os.Readlink(procfs.Path(w.pid, "exe")) // any other than the launcher may have options built in
	return filepath.Base(program) == "java" && !strings.Contains(options, "+DisableAttachMechanism") && !optionFiles.MatchString(options)
}

// advertisesAttach reads the JVM's own word on the matter from its performance counters, if it shares them.
func (w *watcher) advertisesAttach() (allowed, known bool) {
	mappings, _ := procfs.Maps(w.pid)
	for _, m := range mappings {
		dir, name := filepath.Split(m.Path)
		if !strings.Contains(dir, "/hsperfdata_") || name != w.fileName("%d") {
			continue
		}
		const maxCounters = 2 << 20
		f := openInRoot(w.pid, dir)
		_, value, found := bytes.Cut(f.read(name, w.uid, maxCounters), []byte("sun.rt.jvmCapabilities\x00"))
		f.close()
		return bytes.HasPrefix(bytes.TrimLeft(value, "\x00"), []byte("1")), found
	}
	return false, false
}

// startListener sends the signal, and waits for its effect.
func (w *watcher) startListener() {
	trigger := w.fileName(attachTrigger)
	cwd := openWorkingFolder(w.pid) // where the JVM looks first
	defer cwd.close()
	target, err := os.FindProcess(w.pid)
	if err != nil {
		return
	}
	defer func() { _ = target.Release() }()
	if cwd.holds(trigger) || !w.tmp.isOpenTo(w.uid) {
		return
	}
	fd, err := w.tmp.open(trigger, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY)
	if err != nil {
		return
	}
	err = unix.Fchown(fd, int(w.uid), -1)
	_ = unix.Close(fd)
	if err == nil && !isClosed(w.exited) && target.Signal(unix.SIGQUIT) == nil {
		for deadline := time.Now().Add(patience); !w.tmp.holds(w.fileName(attachSocket)) && procfs.Alive(w.pid); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				w.keeper.note(fmt.Sprintf("A JVM has not yet handled the request to attach, and /tmp/%s stays so that it prints no thread dump when it does.", trigger))
				return
			}
		}
	}
	w.tmp.remove(trigger)
}
