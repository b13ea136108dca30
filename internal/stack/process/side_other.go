//go:build !unix

package process

import "io/fs"

func ownerOf(fs.FileInfo) int { return 0 }
