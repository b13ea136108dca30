// Package ptrace samples by looking at threads through /proc and by stopping them, where perf events are denied.
//
// It owns the finding of threads and the account of their time. A thread that waits is read from
// outside by package peek, and one that runs is stopped by package stop. docs/internals/ptrace.md has the design.
package ptrace
