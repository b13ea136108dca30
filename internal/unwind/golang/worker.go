package golang

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
)

// markWorker is the goroutine of the collector's background work, which is most of what runs under systemstack.
const markWorker = "runtime.gcBgMarkWorker"

// maxWorkerSize bounds the search of a corrupt table's markWorker.
const maxWorkerSize = 1 << 16

// markWorkerCallers returns the return addresses beyond a systemstack that runs a closure of markWorker, or nil.
// They need no memory: only a go statement starts that function, and it has one call of systemstack.
func (c *Code) markWorkerCallers() []addr.File {
	c.workerOnce.Do(func() {
		step := addr.File(1)
		if c.Arch.LR() != arch.NoReg {
			step = 4
		}
		var calls, exits []addr.File
		for i := range c.Table.Len() {
			switch f, ok := c.Table.Func(i); {
			case !ok || f.IsWrapper():
			case f.IsOutermost() && f.Name() == "runtime.goexit":
				exits = append(exits, f.Entry+step) // as newproc1 sets it
			case f.Name() == markWorker:
				for ra := f.Entry + step; uint64(ra-f.Entry) < min(f.Size(), maxWorkerSize); ra += step {
					if c.calledBefore(ra) == "runtime.systemstack" {
						calls = append(calls, ra)
					}
				}
			}
		}
		if len(calls) == 1 && len(exits) == 1 {
			c.workerCallers = []addr.File{calls[0], exits[0]}
		}
	})
	return c.workerCallers
}
