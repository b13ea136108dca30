//go:build !linux

package symbolicate

func yieldToTarget() {}
