//go:build !linux

package markers

import "time"

// Listener takes no rings on a system that skink does not record.
type Listener struct{}

// Listen is as on Linux.
func Listen([]int) *Listener { return &Listener{} }

// Accept is as on Linux.
func (*Listener) Accept(time.Duration, func(*Ring, error)) {}

// Close is as on Linux.
func (*Listener) Close() {}

// Search finds nothing.
func Search(int, func(*Ring, error)) {}

// InnerID knows no namespaces.
func InnerID(tid int) int { return tid }
