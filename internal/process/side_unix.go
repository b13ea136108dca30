//go:build unix

package process

import (
	"io/fs"
	"syscall"
)

const openWarily = syscall.O_NOFOLLOW | syscall.O_NONBLOCK

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
