package unwind_test

import (
	"fmt"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind"
)

// BenchmarkFirstARMStack opens and maps a file, steps out of a function in it by .ARM.exidx, and closes it.
// The two files differ only in how many functions, each with a symbol and an entry, they have.
func BenchmarkFirstARMStack(b *testing.B) {
	const pairSize, bodyOffset = 256, 4
	for _, functions := range []int{200, 200_000} {
		b.Run(fmt.Sprint(functions, "-functions"), func(b *testing.B) {
			p := assemble(b, "armv7-linux-gnueabihf", fmt.Sprintf(`
	.thumb; .syntax unified
	.macro function pad
	.thumb_func
f\@:	.fnstart; .save {r4, lr}; push {r4, lr}; .pad #\pad; sub sp, #\pad
	.fill 30, 4, 0x18606804 @ ldr r4, [r0]; adds r0, r4, r1
	add sp, #\pad; pop {r4, pc}; .fnend
	.endm
first:	.rept %d; function 8; function 16; .endr
_start: __aeabi_unwind_cpp_pr0: udf #0
`, functions/2))
			w, mem, round := unwind.NewWalker(), stackOf(arch.ARM, 0, 0, 0, jit+5), uint64(0)
			for b.Loop() {
				file, err := object.Open(p.file.Path)
				if err != nil {
					b.Fatal(err)
				}
				space := spaceOf(file)
				round++
				space.version = round
				pc := p.at["first"] + round*7919%uint64(functions/2)*pairSize + bodyOffset
				frames, end := w.Walk(space, arch.ARM, regsAt(arch.ARM, pc, nil), mem, nil)
				if len(frames) != 2 || frames[1].Method != unwind.EHABI {
					b.Fatalf("at %v: %+v (%v)", addr.File(pc), frames, end)
				}
				file.Close()
			}
			b.ReportMetric(float64(len(p.file.Bytes()))/1e6, "library-MB")
		})
	}
}
