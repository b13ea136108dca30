package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Root often writes into a folder of the user whose program it profiles. What is here
// keeps that user from leading the output to a place where they could not write themselves.

var errMoved = errors.New("its folder has been replaced by a link")

// checkStrangers refuses, for root, another user's FIFO, and another user's link unless it leads to a folder of theirs.
// target is what path was found to lead to.
func checkStrangers(path, target string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	links := map[string]uint32{} // of other users, with their owners
	done, rest := ".", strings.Split(path, "/")
	if filepath.IsAbs(path) {
		done = "/"
	}
	for followed := 0; len(rest) > 0 && followed <= maxLinks && !isDescriptorFolder(done); {
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		leadsTo, err := os.Readlink(next)
		if err != nil {
			done = next
			continue
		}
		followed++
		if owner := ownerOf(next); owner != 0 {
			links[next] = owner
		}
		if filepath.IsAbs(leadsTo) {
			done = "/"
		}
		rest = append(strings.Split(leadsTo, "/"), rest...)
	}
	if done != target && !isDescriptorFolder(done) {
		return errReplaced
	}
	if info, err := os.Lstat(done); err == nil && info.Mode()&fs.ModeNamedPipe != 0 && ownerOf(done) != 0 {
		return fmt.Errorf("it is a FIFO of user %d, who could keep root waiting", ownerOf(done))
	}
	for link, owner := range links {
		if owner != ownerOf(filepath.Dir(done)) {
			return fmt.Errorf("%s is a link of user %d, and leads root out of that user's folders", link, owner)
		}
	}
	return nil
}

// ownerOf returns 0 for a file that is missing.
func ownerOf(path string) uint32 {
	info, err := os.Lstat(path)
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Uid
}

// hold returns a name for a path that had no links, which no later rename redirects. For any user but root that is path.
func hold(path string) (name string, release func(), err error) {
	if os.Geteuid() != 0 {
		return path, func() {}, nil
	}
	dir, base := filepath.Split(path)
	start := "."
	if filepath.IsAbs(dir) {
		start = "/"
	}
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_DIRECTORY | unix.O_CLOEXEC
	fd, err := unix.Open(start, flags, 0)
	for part := range strings.SplitSeq(dir, "/") {
		if err == nil && part != "" {
			parent := fd
			fd, err = unix.Openat(parent, part, flags, 0)
			_ = unix.Close(parent)
		}
	}
	if errors.Is(err, unix.ENOTDIR) {
		err = errMoved
	}
	if err != nil {
		return "", nil, err
	}
	release = func() { _ = unix.Close(fd) }
	if _, err := os.Stat(procPath(fd)); err != nil { // there is no /proc
		return path, release, nil
	}
	return procPath(fd) + "/" + base, release, nil
}
