//go:build !unix

package process

import "io/fs"

const openWarily = 0

func ownerOf(fs.FileInfo) int { return 0 }
