//go:build !linux

package record

func yieldToTarget() {}
