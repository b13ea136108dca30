package minidump

import (
	"slices"

	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/source/dump"
)

const (
	noContext = "the minidump does not hold its registers"
	// Its stack went on changing after its registers were taken.
	wasWriting = "it was writing the minidump"
)

func (r *reader) readThreads() {
	const threadSize, nameSize = 48, 12
	_, byWine := r.streams[wineModules] // which suspends a thread only to read its registers
	names := map[uint32]string{}
	r.list("thread names", threadNames, nameSize, func(c *cursor.Cursor) {
		id := c.U32()
		names[id] = r.text(c.U64())
	})
	r.list("threads", threadList, threadSize, func(c *cursor.Cursor) {
		id, suspended := c.U32(), c.U32() != 0
		c.Skip(16) // priorities, TEB
		r.addMemory(c.U64(), readLocation(c))
		thread := dump.Thread{TID: int(id), Name: names[id], NoRegs: noContext, Unstopped: byWine && !suspended}
		r.setContext(&thread, readLocation(c))
		r.dump.Threads = append(r.dump.Threads, thread)
	})
	writer, requester := r.readBreakpadInfo()
	if writer != nil && writer != requester {
		writer.NoRegs = wasWriting
	}
	if e, ok := r.readException(); ok {
		r.applyException(e)
	} else if requester != nil {
		r.putFirst(requester.TID)
	}
}

func (r *reader) setContext(thread *dump.Thread, where location) bool {
	regs, ok := r.readContext(where)
	if ok {
		thread.Regs, thread.NoRegs = regs, ""
	}
	return ok
}

// readBreakpadInfo returns the thread that wrote the dump and the one that asked for it. Either may be nil.
func (r *reader) readBreakpadInfo() (writer, requester *dump.Thread) {
	const hasWriter, hasRequester = 1, 2
	c := r.stream("Breakpad information", breakpadInfo)
	valid := c.U32()
	if i := r.indexOf(int(c.U32())); i >= 0 && valid&hasWriter != 0 {
		writer = &r.dump.Threads[i]
	}
	if i := r.indexOf(int(c.U32())); i >= 0 && valid&hasRequester != 0 {
		requester = &r.dump.Threads[i]
	}
	return writer, requester
}

func (r *reader) indexOf(tid int) int {
	return slices.IndexFunc(r.dump.Threads, func(t dump.Thread) bool { return t.TID == tid })
}

// putFirst moves a thread to the front, or adds it there.
func (r *reader) putFirst(tid int) *dump.Thread {
	thread := dump.Thread{TID: tid, NoRegs: noContext}
	if i := r.indexOf(tid); i >= 0 {
		thread = r.dump.Threads[i]
		r.dump.Threads = slices.Delete(r.dump.Threads, i, i+1)
	}
	r.dump.Threads = slices.Insert(r.dump.Threads, 0, thread)
	return &r.dump.Threads[0]
}

// applyException gives the crashed thread its registers at the crash. The list has those of its handler.
func (r *reader) applyException(e exception) {
	crashed := r.putFirst(e.thread)
	r.dump.Cause = e.describe(r.dump.System.Family)
	if !r.setContext(crashed, e.context) {
		if crashed.NoRegs == "" && r.dump.Cause != "" {
			r.gap("%s lacks the registers at the crash, so the first stack may be that of the crash handler", r.path)
		}
		return
	}
	crashed.Unstopped = false // it waits in its handler, below the frames of the crash
	accessed, isFault := e.accessed(r.dump.System.Family)
	crashed.Strayed = isFault && r.address(accessed)|1 == crashed.Regs.PC|1
	// Wine gives these registers to the thread that writes the dump as well.
	for i := 1; i < len(r.dump.Threads); i++ {
		if other := &r.dump.Threads[i]; other.Regs == crashed.Regs {
			other.NoRegs = wasWriting
		}
	}
}
