// Package inflatelimit tells compressed data that would fill the memory or the disk from what tools write.
//
// It owns the one rule for how far anything may inflate.
package inflatelimit

import (
	"errors"
	"fmt"
)

// Limit allows any data up to Floor bytes once inflated, and beyond that Ratio bytes for each that is stored.
type Limit struct{ Floor, Ratio uint64 }

// Usual leaves room for many times the ratio of profiles and debug information.
var Usual = Limit{Floor: 32 << 20, Ratio: 200}

// ErrRatio reports data that inflates further than its Limit allows.
var ErrRatio = errors.New("it inflates too far")

// Check returns an error if stored bytes may not become inflated ones.
func (l Limit) Check(inflated, stored uint64) error {
	if inflated <= l.Floor || inflated/l.Ratio <= stored {
		return nil
	}
	return fmt.Errorf("%w: %d bytes become %d, and the limit beyond %d MiB is %d to 1", ErrRatio, stored, inflated, l.Floor>>20, l.Ratio)
}
