// Package test holds the end-to-end tests. They know skink only by its command line and its files.
//
// A short test of exact shares is not parallel at its top level. Beside a test that makes threads
// switch thousands of times a second, its program would truly spend a tenth of its time in the kernel.
package test

import (
	"testing"

	"github.com/skink-profiler/skink/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
