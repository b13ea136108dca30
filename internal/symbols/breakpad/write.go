package breakpad

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// Writer gathers functions and rules, each in order of address and from one goroutine. It holds their
// text until Finish, since the files and inlined functions that they name come first.
type Writer struct {
	module         Module
	files, origins numbering
	functions      text
	rules          ruleWriter

	function Stretch // the open one, with the size of all its stretches; none if that is 0
	lines    []line
	calls    []call
	known    map[callKey]int
}

// Stretch is code of which the same is known throughout.
type Stretch struct {
	Start  addr.Rel
	Size   uint32
	Frames []Frame // innermost first; never empty
	Params uint32  // bytes of the function's arguments on the stack, for x86 Windows
	// First marks the start of a function, even if the one before it has the same name.
	First bool
	// Unsized means that nothing states where the function ends.
	Unsized bool
	// Multiple means that the function has other names too.
	Multiple bool
}

// call is an INLINE record.
type call struct {
	callKey
	depth  int
	ranges []span
}

type callKey struct {
	caller             int // indexes calls; -1 for the function itself
	line, file, origin uint32
}

// NewWriter returns a Writer for a module.
func NewWriter(m Module) *Writer {
	return &Writer{module: m, rules: ruleWriter{arch: m.Arch}, known: map[callKey]int{}}
}

func (s *Stretch) own() Frame { return s.Frames[len(s.Frames)-1] }

// Add describes the next stretch of code.
func (w *Writer) Add(s Stretch) {
	adjoins := w.function.Size > 0 && w.function.Start+addr.Rel(w.function.Size) == s.Start
	if adjoins && !s.First && s.own().Function == w.function.own().Function {
		w.function.Size += s.Size
	} else {
		w.endFunction(adjoins)
		w.function = s
	}
	here := span{uint32(s.Start), s.Size}
	w.addCalls(here, s.Frames)
	if inner := s.Frames[0]; inner.File != "" || inner.Line != 0 {
		l, last := line{here, inner.Line, w.file(inner)}, len(w.lines)-1
		if last >= 0 && w.lines[last].line == l.line && w.lines[last].file == l.file && w.lines[last].end() == uint64(here.start) {
			w.lines[last].size += here.size
		} else {
			w.lines = append(w.lines, l)
		}
	}
}

func (w *Writer) file(f Frame) uint32 { return w.files.number(cmp.Or(f.File, unknownFile)) }

func (w *Writer) addCalls(here span, frames []Frame) {
	caller := -1
	for depth := range len(frames) - 1 {
		site, callee := frames[len(frames)-1-depth], frames[len(frames)-2-depth]
		key := callKey{caller, site.Line, w.file(site), w.origins.number(cmp.Or(callee.Function, omittedName))}
		index, ok := w.known[key]
		if !ok {
			index, w.known[key] = len(w.calls), len(w.calls)
			w.calls = append(w.calls, call{callKey: key, depth: depth})
		}
		c := &w.calls[index]
		if last := len(c.ranges) - 1; last >= 0 && c.ranges[last].end() == uint64(here.start) {
			c.ranges[last].size += here.size
		} else {
			c.ranges = append(c.ranges, here)
		}
		caller = index
	}
}

// endFunction writes the open function. adjoins tells whether the next starts where it ends.
func (w *Writer) endFunction(adjoins bool) {
	f, t := &w.function, &w.functions
	if f.Size == 0 {
		return
	}
	public := f.Unsized && len(w.lines) == 0 && len(w.calls) == 0
	if public {
		t.word("PUBLIC")
	} else {
		t.word("FUNC")
	}
	if f.Multiple {
		t.word("m")
	}
	if t.hex(uint32(f.Start)); !public {
		t.hex(f.Size)
	}
	t.hex(f.Params).name(cmp.Or(f.own().Function, omittedName))
	if public && !adjoins { // or it would take in the code after it
		t.word("PUBLIC").hex(uint32(f.Start) + f.Size).word("0").name(unknownIn + w.module.Name + ">")
	}
	w.writeCalls()
	for _, l := range w.lines {
		t.hex(l.start).hex(l.size).decimal(l.line).decimal(l.file).end()
	}
	if len(w.known) > 0 {
		w.known = map[callKey]int{} // clearing costs as much as the largest function had
	}
	f.Size, w.lines, w.calls = 0, w.lines[:0], w.calls[:0]
}

// writeCalls puts each call directly before those in it, as Breakpad's own reader needs.
func (w *Writer) writeCalls() {
	callees := make([][]int, len(w.calls)+1)
	for i, c := range slices.Backward(w.calls) {
		callees[c.caller+1] = append(callees[c.caller+1], i)
	}
	for pending := callees[0]; len(pending) > 0; {
		i := pending[len(pending)-1]
		c := &w.calls[i]
		pending = append(pending[:len(pending)-1], callees[i+1]...)
		t := w.functions.word("INLINE").decimal(uint32(c.depth)).decimal(c.line).decimal(c.file).decimal(c.origin)
		for _, r := range c.ranges {
			t.hex(r.start).hex(r.size)
		}
		t.end()
	}
}

// Finish writes the file.
func (w *Writer) Finish(to io.Writer) error {
	w.endFunction(false)
	m, head := w.module, new(text)
	head.word("MODULE").word(m.OS).word(m.Arch.String()).word(m.DebugID).name(m.Name)
	if m.CodeID != "" {
		head.word("INFO CODE_ID").name(strings.TrimSpace(strings.ToUpper(m.CodeID) + " " + m.CodeName))
	}
	w.files.write(head, "FILE")
	w.origins.write(head, "INLINE_ORIGIN")
	for _, t := range []*text{head, &w.functions, &w.rules.text} {
		for _, block := range append(t.full, t.block) {
			if _, err := to.Write(block); err != nil {
				return err
			}
		}
	}
	return nil
}

// numbering numbers names in the order in which they are first used.
type numbering struct {
	names   []string
	numbers map[string]uint32
}

func (n *numbering) number(name string) uint32 {
	number, ok := n.numbers[name]
	if !ok {
		if n.numbers == nil {
			n.numbers = map[string]uint32{}
		}
		number = uint32(len(n.names))
		n.numbers[name], n.names = number, append(n.names, name)
	}
	return number
}

func (n *numbering) write(t *text, keyword string) {
	for i, name := range n.names {
		t.word(keyword).decimal(uint32(i)).name(name)
	}
}

// text is records, in blocks so that growing copies nothing. Each field is followed by a space until its record ends.
type text struct {
	full  [][]byte
	block []byte
}

func (t *text) word(word string) *text {
	t.block = append(append(t.block, word...), ' ')
	return t
}

func (t *text) hex(n uint32) *text {
	t.block = append(strconv.AppendUint(t.block, uint64(n), 16), ' ')
	return t
}

func (t *text) decimal(n uint32) *text {
	t.block = append(strconv.AppendUint(t.block, uint64(n), 10), ' ')
	return t
}

// name ends a record with text from a binary, which must not be able to start another.
func (t *text) name(name string) {
	t.word(name)
	for i := len(t.block) - 1 - len(name); i < len(t.block); i++ {
		if t.block[i] < ' ' {
			t.block[i] = '?'
		}
	}
	t.end()
}

func (t *text) end() {
	const blockSize, slack = 1 << 20, 32 << 10
	t.block[len(t.block)-1] = '\n'
	if len(t.block) >= blockSize {
		t.full, t.block = append(t.full, t.block), make([]byte, 0, blockSize+slack)
	}
}
