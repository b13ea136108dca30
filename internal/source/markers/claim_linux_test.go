package markers

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/source/markers/wire"
)

func TestOnlyASealedRingOfTheProcessIsClaimed(t *testing.T) {
	for _, c := range []struct {
		why, name        string
		seals, pid, size int
		want             int
	}{
		{"a ring", wire.FileName, unix.F_SEAL_SHRINK, os.Getpid(), 4 * minWords, 1},
		{"it could shrink", wire.FileName, unix.F_SEAL_GROW, os.Getpid(), 4 * minWords, 0},
		{"another file", "other", unix.F_SEAL_SHRINK, os.Getpid(), 4 * minWords, 0},
		{"a parent's", wire.FileName, unix.F_SEAL_SHRINK, os.Getpid() + 1, 4 * minWords, 0},
		{"too short", wire.FileName, unix.F_SEAL_SHRINK, os.Getpid(), 0, 0},
	} {
		t.Run(c.why, func(t *testing.T) {
			fd, err := unix.MemfdCreate(c.name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
			if err != nil {
				t.Fatal(err)
			}
			file, memory := os.NewFile(uintptr(fd), c.name), emptyRing(0)
			defer file.Close()
			header, _ := wire.View(memory)
			header.PID = uint32(c.pid)
			_, err = file.Write(memory[:wire.HeaderBytes+c.size])
			if _, unsealed := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, c.seals); err != nil || unsealed != nil {
				t.Fatal(err, unsealed)
			}
			var claimed, refused int
			for range 2 {
				Search(os.Getpid(), func(ring *Ring, err error) {
					if errors.Is(err, errClaimed) {
						refused++
					} else if err == nil {
						claimed++
						t.Cleanup(ring.Close)
					}
				})
			}
			if claimed != c.want || refused != c.want {
				t.Errorf("claimed %d times and then refused %d, want %d", claimed, refused, c.want)
			}
		})
	}
}
