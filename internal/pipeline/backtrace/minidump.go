package backtrace

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/dump/minidump"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/internal/unwind"
)

const (
	// leafCall is the method of the caller of a function that has no file, and is known to have no frame.
	leafCall = "leaf call"
	// unlistedCode names an address outside the modules, in a dump that does not say what else was executable.
	unlistedCode = "[outside all modules]"
	// ranOn explains the end of a stack that is not from the same instant as its registers.
	ranOn = "the thread kept running while Wine wrote the minidump"
	// maxSignals bounds the handlers that have interrupted each other in one thread.
	maxSignals = 64
)

func ofMinidump(path string, file io.ReaderAt, size int64, options Options) (*Trace, error) {
	dump, err := minidump.Read(path, file, size)
	if err != nil {
		return nil, err
	}
	folders := []string{filepath.Dir(path)}
	if options.Exe != "" {
		folders = slices.Insert(folders, 0, filepath.Dir(options.Exe))
	}
	if options.Sysroot != "" {
		folders = append(folders, options.Sysroot, filepath.Join(options.Sysroot, "lib"))
	}
	listed := loader.NewMinidump(dump, loader.MinidumpOptions{Folders: folders, Finder: options.Finder})
	if options.Exe != "" {
		if err := listed.UseProgram(options.Exe); err != nil {
			return nil, explainProgram(err, dump.Command, options)
		}
	}
	t := minidumpTracer{tracer: newTracer(dump.Code, listed, dump.Read), dump: dump, window: window{read: dump.Read}}
	t.space.askFiles, t.walker.KeepGuesses = dump.OnlyModules, true // lack judges them
	t.walker.Unwinder.SetSystem(dump.System.Family)
	if dump.AddressBits != 0 {
		t.walker.Unwinder.SetAddressBits(dump.AddressBits)
	}
	trace := &Trace{PID: dump.PID, Command: dump.Command, Cause: dump.Cause, System: fmt.Sprintf("%s, %v", dump.System.Release, dump.Arch)}
	for i := range dump.Threads {
		trace.Threads = append(trace.Threads, t.trace(&dump.Threads[i]))
	}
	trace.Notes = slices.Concat(dump.Gaps, name(t.frames))
	trace.Modules = listModules(dump, listed)
	return trace, nil
}

// minidumpTracer walks with less to go on than a core gives: often no files of the system, and no map of memory.
type minidumpTracer struct {
	*tracer
	dump   *dump.Process
	window window
}

func (t *minidumpTracer) trace(dumped *dump.Thread) Thread {
	thread := Thread{TID: dumped.TID, Name: dumped.Name, Incomplete: dumped.NoRegs}
	if dumped.NoRegs != "" {
		return thread
	}
	regs, method := dumped.Regs, unwind.Registers
	for range maxSignals {
		var walked []unwind.Frame
		walked, thread.Incomplete = t.walkFrom(regs, dumped.Strayed && method == unwind.Registers)
		if len(walked) == 0 {
			thread.Frames = append(thread.Frames, &Frame{
				PC: regs.PC, Method: method.String(), Functions: []symbols.Frame{{Function: unlistedCode}}, Interrupted: method == unwind.SignalContext,
			})
			return thread
		}
		if dumped.Unstopped {
			if sure := t.unmoved(walked); sure < len(walked) {
				thread.Frames, thread.Incomplete = t.collect(sure), ranOn
				return thread
			}
		}
		walked[0].Method = method
		last, interrupted, found := t.interruption(walked)
		if !found {
			thread.Frames = append(thread.Frames, t.collect(len(walked))...)
			return thread
		}
		thread.Frames, regs, method = append(thread.Frames, t.collect(last+1)...), interrupted, unwind.SignalContext
	}
	thread.Incomplete = unwind.BadRule.String()
	return thread
}

// walkFrom returns the frames that can be trusted. It returns none for what may be generated code, with anything on top of its stack.
func (t *minidumpTracer) walkFrom(regs arch.Regs, strayed bool) (walked []unwind.Frame, incomplete string) {
	s := &event.Snapshot{Arch: t.dump.Arch, Regs: regs, Memory: unwind.Memory{More: t.window.fill}}
	t.walk(s)
	if len(t.Walked) == 0 || t.Walked[0].Region == t.Stray && t.dump.OnlyModules && !strayed {
		return nil, unwind.NoCode.String()
	}
	if t.isAppleLeaf(s) {
		t.walker.WalkFromLeaf(s)
	}
	for i := range t.Walked {
		if lack := t.lack(i); lack != "" {
			return t.Walked[:i+1], lack
		}
	}
	if t.dump.Cut {
		return t.Walked, t.explainEnd("the minidump is cut short")
	}
	return t.Walked, t.explainEnd("the stack leads to memory that the minidump does not hold")
}

// unmoved counts the frames that hold for a thread which was not kept stopped. One that ran
// has only its registers to go by. One that waited may have woken, so its calls must all fit.
func (t *minidumpTracer) unmoved(walked []unwind.Frame) int {
	if len(walked) > 1 && inSystemCall(&walked[0], walked[1].Method) {
		return t.walker.Unwinder.Confirmed(walked)
	}
	return 1
}

// inSystemCall reports whether f is at the return that ends one of Wine's stubs. left is how its caller was found.
func inSystemCall(f *unwind.Frame, left unwind.Method) bool {
	if library := strings.ToLower(libraryOf(f)); library != "ntdll.dll" && library != "win32u.dll" {
		return false
	}
	binary := f.Region.Owner.(*space.Binary)
	if binary.Module == nil || !binary.Module.File.HasCode() {
		return left == unwind.Leaf
	}
	return f.Region.Module.FlowAt(addr.Rel(f.PC-f.Region.Base)) == insn.Returns
}

// unsigned strips the signature from a pointer of arm64.
func (t *minidumpTracer) unsigned(pointer uint64) uint64 {
	if t.dump.AddressBits == 0 {
		return pointer
	}
	return pointer & (1<<t.dump.AddressBits - 1)
}

// libraryOf returns the name of a frame's file, or "".
func libraryOf(f *unwind.Frame) string {
	if binary, inFile := f.Region.Owner.(*space.Binary); inFile {
		return locate.BaseName(binary.Path)
	}
	return ""
}

// lack names the file without which the caller of the ith frame is unknown or only a guess, or returns "".
func (t *minidumpTracer) lack(i int) string {
	binary, inFile := t.Walked[i].Region.Owner.(*space.Binary)
	if !inFile || binary.Module != nil && binary.Module.File.HasCode() {
		return ""
	}
	if i == len(t.Walked)-1 {
		if binary.Module != nil && t.End != unwind.NoRule || t.End == unwind.Whole && t.keepsFramePointer(i, binary) {
			return ""
		}
	} else if t.Walked[i+1].Method != unwind.FramePointer || t.keepsFramePointer(i, binary) {
		return ""
	}
	if binary.Module == nil {
		return noFile(binary)
	}
	return "no unwind information without the binary " + locate.BaseName(binary.Path)
}

// keepsFramePointer reports whether the system's rules vouch for the frame pointer of the ith frame. Apple
// requires one; on x86 Windows, a function that calls others has one unless its PDB has a record for it.
func (t *minidumpTracer) keepsFramePointer(i int, binary *space.Binary) bool {
	family := t.dump.System.Family
	return family == arch.Apple || family == arch.Windows && t.dump.Arch == arch.I386 && binary.Module != nil && i > 0
}
