//go:build !linux

package harness

func (c *Command) endAsGroup() {}
