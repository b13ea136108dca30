// Package test holds the end-to-end tests. They know skink only by its command line and its files.
package test

import (
	"testing"

	"github.com/skink-profiler/skink/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
