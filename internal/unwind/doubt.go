package unwind

// stepByBody steps out of an interrupted frame by a Breakpad file's rule. If that describes only the body, the thread
// may be in a prologue or an epilogue. Its return address is then nearer to the stack pointer than the rule has it.
func (w *Walker) stepByBody(s *state, frames []Frame) (Method, End) {
	f := &frames[len(frames)-1]
	bodyOnly, word := w.row(f.Region, s.position).BodyOnly, uint64(w.wordSize)
	if end := w.interpret(s, frames); end != goOn || !bodyOnly {
		return Breakpad, end
	}
	for at := uint64(f.SP); at+word < s.sp; at += word {
		value, ok := w.mem.word(at, w.wordSize)
		switch {
		case ok && !w.mayBeCaller(f, value):
		case s.pc == 0: // which would pass for the end of the stack
			return Breakpad, BadReturnAddress
		default:
			return StackSearch, goOn
		}
	}
	return Breakpad, goOn
}

// Confirmed counts the frames of the last walk up to the first whose call cannot have led to the frame before it.
// A walk takes Windows's tables at their word, which is not enough if the stack changed after the registers were read.
func (w *Walker) Confirmed(frames []Frame) int {
	for i := 1; i < len(frames); i++ {
		f := &frames[i]
		if (f.Method == PData || f.Method == Breakpad) && f.Address != f.PC && !w.canReturn(&frames[i-1], f.Region, f.PC) {
			return i
		}
	}
	return len(frames)
}
