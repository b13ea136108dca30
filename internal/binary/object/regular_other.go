//go:build !linux

package object

import "os"

func openRegular(path string) (*os.File, error) { return lookAndOpen(path) }
