package object

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/test/testenv"
)

func TestWhatIsSwappedInIsNeverOpened(t *testing.T) {
	dir := t.TempDir()
	path, other := filepath.Join(dir, "path"), filepath.Join(dir, "other")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), unix.Mkfifo(other, 0o600)); err != nil {
		t.Fatal(err)
	}
	wasOpened := testenv.WatchOpens(t, other)
	swapped := make(chan error)
	go func() {
		var err error
		for i := 0; i < 30_000 && err == nil; i++ {
			err = unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, other, unix.RENAME_EXCHANGE)
		}
		swapped <- err
	}()
	for {
		select {
		case err := <-swapped:
			if err != nil {
				testenv.Missing(t, "this file system cannot exchange names: %v", err)
			}
			if wasOpened() {
				t.Error("the FIFO was opened")
			}
			return
		default:
		}
		if file, err := OpenRegular(path); err == nil {
			file.Close()
		} else if !errors.Is(err, ErrNotRegular) {
			t.Error(err)
		}
	}
}

func TestKernelInterfacesAreNoRegularFiles(t *testing.T) {
	if _, err := OpenRegular("/proc/self/status"); !errors.Is(err, ErrNotRegular) {
		t.Errorf("got %v", err)
	}
	file, err := OpenRegular("/proc/self/exe")
	if err != nil {
		t.Fatalf("a link in /proc to a real file: %v", err)
	}
	file.Close()
}

func TestALeaseHoldsNothingUp(t *testing.T) {
	held, err := os.Create(filepath.Join(t.TempDir(), "leased"))
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	if _, err := unix.FcntlInt(held.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		testenv.Missing(t, "no leases here: %v", err)
	}
	began := time.Now()
	if _, err := OpenRegular(held.Name()); !errors.Is(err, unix.EWOULDBLOCK) {
		t.Errorf("got %v after %v", err, time.Since(began))
	}
}
