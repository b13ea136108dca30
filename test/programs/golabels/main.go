// Golabels spends time in leaves whose names say which labels must be above them.
package main

import (
	"fmt"
	"strings"

	"github.com/skink-profiler/skink/label"
)

var sink int

func work() {
	for i := range 300_000 {
		sink += i
	}
}

//go:noinline
func underNone() { work() }

//go:noinline
func underB() { work() }

//go:noinline
func underBC() { work() }

//go:noinline
func underLong() { work() }

// grow makes the runtime move the stack, with the records on it.
//
//go:noinline
func grow(depth int, leaf func()) {
	var ballast [200]byte
	if depth == 0 {
		leaf()
		return
	}
	grow(depth-1, leaf)
	sink += int(ballast[sink&127])
}

//go:noinline
func a(round int) {
	defer func() {
		_ = recover()
		underNone() // while the panic still has the labels' frames on the stack
	}()
	underNone()
	label.Do("x"+strings.Repeat("é", 100), underLong)
	label.Do("B", func() {
		grow(20, underB)
		label.DoIn("Layout", fmt.Sprint("C", round%2), func() {
			grow(100, underBC)
			panic("leave")
		})
	})
}

func main() {
	for round := range 400 {
		done := make(chan bool)
		go func() {
			a(round)
			close(done)
		}()
		<-done
	}
}
