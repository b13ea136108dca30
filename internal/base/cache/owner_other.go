//go:build !unix

package cache

import "io/fs"

// On Windows a folder inherits the access list of the user's profile.
func isPrivate(fs.FileInfo) bool      { return true }
func isAnotherUsers(fs.FileInfo) bool { return false }
