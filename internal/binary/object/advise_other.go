//go:build !linux

package object

func evict([]byte)           {}
func preferHugePages([]byte) {}
