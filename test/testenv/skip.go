package testenv

import (
	"os"
	"testing"
)

// Excuse is a reason for which a test may be skipped even in CI.
type Excuse struct{ reason string }

// These are all the excuses. The linter forbids any other way to skip.
var (
	NotLinux    = Excuse{"this test needs Linux"}
	NotAMD64    = Excuse{"this test needs x86-64"}
	HasCounters = Excuse{"this test needs a machine without hardware counters"}
	NotAskedFor = Excuse{"this test runs only with a flag of its own"}
)

// Skip skips the test.
func Skip(t testing.TB, why Excuse) {
	t.Helper()
	t.Skip(why.reason)
}

// Slow leaves a test out of the quick tier.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test is too slow for -short")
	}
}

// Missing skips the test for want of something, or fails it in CI and under `make test`,
// where everything is installed.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" || os.Getenv("SKINK_REQUIRE_TOOLS") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
