// Command goprofiles writes the Go runtime's own profiles of known work into the current folder:
// heap.pb.gz, allocs.pb.gz, mutex.pb.gz and cpu.pb.gz.
package main

import (
	"errors"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var (
	kept [][]byte
	last []byte
	lock sync.Mutex
)

//go:noinline
func keep() {
	for range 4000 {
		kept = append(kept, make([]byte, 8<<10))
	}
}

//go:noinline
func churn() {
	for range 400_000 {
		last = make([]byte, 256)
	}
}

//go:noinline
func contend() {
	for range 20 {
		lock.Lock()
		time.Sleep(time.Millisecond)
		lock.Unlock()
	}
}

func main() {
	runtime.SetMutexProfileFraction(1)
	cpu, err := os.Create("cpu.pb.gz")
	if err = errors.Join(err, pprof.StartCPUProfile(cpu)); err != nil {
		log.Fatal(err)
	}
	keep()
	for range 5 {
		churn()
	}
	var all sync.WaitGroup
	for range 4 {
		all.Go(contend)
	}
	all.Wait()
	pprof.StopCPUProfile()
	runtime.GC()
	runtime.KeepAlive(last)
	for _, name := range []string{"heap", "allocs", "mutex"} {
		f, err := os.Create(name + ".pb.gz")
		if err = errors.Join(err, pprof.Lookup(name).WriteTo(f, 0), f.Close()); err != nil {
			log.Fatal(err)
		}
	}
}
