//go:build !linux

package outfile

func checkStrangers(_, _ string) error { return nil }

func hold(path string) (name string, release func(), err error) { return path, func() {}, nil }
