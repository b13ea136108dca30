package steptest

import (
	"errors"
	"io"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind"
)

// Walks steps a program with shallow stacks to its end, and hands over the unwinder's
// result at each instruction, unchecked. The Owner of each Region is its *object.File.
func Walks(a arch.Arch, stepper Stepper, visit func([]unwind.Frame, unwind.End, *unwind.Memory)) error {
	space, walker, stack := newSpace(stepper), unwind.NewWalker(), make([]byte, 16<<10)
	defer space.close()
	var frames []unwind.Frame
	for {
		stop, err := stepper.Next()
		if err == nil && space.Find(stop.Regs.PC) == nil {
			err = space.reload()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		sp, _ := stop.Regs.Get(a.SP())
		mem := unwind.Memory{Start: addr.Runtime(sp), Stack: stack[:stepper.Read(addr.Runtime(sp), stack)]}
		var end unwind.End
		frames, end = walker.Walk(space, a, &stop.Regs, &mem, frames[:0])
		visit(frames, end, &mem)
	}
}
