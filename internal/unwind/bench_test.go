package unwind_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/testenv"
)

// BenchmarkCachedFrame walks 32 stacks of 32 frames, through 1,000 functions of different frame sizes.
func BenchmarkCachedFrame(b *testing.B) {
	const functions, stacks, depth = 1000, 32, 32
	frameWords := func(function int) int { return 2 + 2*(function%12) }
	var source strings.Builder
	source.WriteString("_start: .cfi_startproc; .cfi_undefined rip; call *%rax\ninStart: .cfi_endproc\n")
	for i := range functions {
		fmt.Fprintf(&source, ".cfi_startproc; .cfi_def_cfa_offset %d; .cfi_offset rbp, -16; .skip %d; call *%%rax\nin%d: ret; .cfi_endproc\n",
			8*frameWords(i), 1+i*37%200, i)
	}
	p, random := assemble(b, "x86_64-linux-gnu", source.String()), rand.New(rand.NewPCG(1, 2))
	var regs [stacks]*arch.Regs
	var mems [stacks]*unwind.Memory
	for s := range stacks {
		var words []uint64
		for _, i := range random.Perm(functions)[:depth-1] {
			words = append(append(words, p.at[fmt.Sprint("in", i)]), make([]uint64, frameWords(i)-1)...)
		}
		regs[s], mems[s] = regsAt(arch.AMD64, words[0], nil), stackOf(arch.AMD64, append(words[1:], p.at["inStart"])...)
	}
	w, frames := unwind.NewWalker(), make([]unwind.Frame, depth)
	b.ReportAllocs()
	for s := 0; b.Loop(); s = (s + 1) % stacks {
		if got, end := w.Walk(p.fakeSpace, arch.AMD64, regs[s], mems[s], frames[:0]); len(got) != depth || end != unwind.Whole {
			b.Fatalf("%d frames (%v)", len(got), end)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/depth, "ns/frame")
}

// BenchmarkFirstUnwind opens and maps a library of over 100 MB, steps out of a function in it, and closes it.
func BenchmarkFirstUnwind(b *testing.B) {
	path := hugeLibrary(b)
	open := func() *object.File {
		file, err := object.Open(path)
		if err != nil {
			b.Fatal(err)
		}
		return file
	}
	file := open()
	a, text, space := file.Arch, file.Section(".text"), spaceOf(file)
	var starts []addr.File
	for at := text.Addr; at < text.Addr+addr.File(text.Size); at += addr.File(text.Size / 997) {
		start, _, ok := space.regions[0].Module.FunctionAt(at)
		// The cold part of a split function does not start with an empty frame.
		if ok && strings.HasPrefix(space.regions[0].Module.Describe(start)[0].Rule, "cfa=sp+8 ") {
			starts = append(starts, start)
		}
	}
	size := len(file.Bytes())
	file.Close()
	if len(starts) == 0 {
		testenv.Skip(b, testenv.NotAMD64)
	}

	w, mem, version := unwind.NewWalker(), stackOf(a, jit+1), uint64(0)
	for b.Loop() {
		file := open()
		space := spaceOf(file)
		version++
		space.version = version
		frames, end := w.Walk(space, a, regsAt(a, uint64(starts[version%uint64(len(starts))]), nil), mem, nil)
		if len(frames) != 2 || frames[1].Method != unwind.EHFrame {
			b.Fatalf("%+v (%v)", frames, end)
		}
		file.Close()
	}
	b.ReportMetric(float64(size)/1e6, "library-MB")
}

func hugeLibrary(b *testing.B) string {
	paths, _ := filepath.Glob("/usr/lib/llvm-*/lib/libLLVM*.so*")
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Size() > 100e6 {
			return path
		}
	}
	testenv.Missing(b, "no libLLVM of over 100 MB")
	return ""
}
