// Package ptrace samples by stopping threads, where perf events are denied or copy too little of a stack.
//
// It owns all tracing: following threads and children, passing their signals
// on, and repairing the system calls that a stop interrupts. A thread that
// waits is never stopped; package peek reads it. docs/ptrace.md has the design.
package ptrace
