//go:build !linux

package backtrace

import "errors"

// OfProcess traces a running process.
func OfProcess(int, Options) (*Trace, error) {
	return nil, errors.New("-p works only on Linux; here skink reads core files")
}
