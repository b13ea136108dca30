//go:build !unix

package loader

import "io/fs"

func ownerOf(fs.FileInfo) int { return 0 }
