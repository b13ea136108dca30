//go:build unix

package cache

import (
	"io/fs"
	"os"
	"syscall"
)

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func isPrivate(info fs.FileInfo) bool {
	return owner(info) == os.Geteuid() && info.Mode().Perm()&0o022 == 0
}

func isAnotherUsers(info fs.FileInfo) bool {
	return owner(info) != os.Geteuid() && owner(info) != 0 && info.Mode()&fs.ModeSticky == 0
}
