package stack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/jit"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/stack/space"
	"github.com/skink-profiler/skink/internal/unwind"
)

// The code of the made-up process.
const (
	anonymous = 0x1000
	missing   = 0x2000 // a binary that could not be read
	codeCache = 0x3000 // a file that is no binary
)

func madeUpSpace() *space.Space {
	var s space.Space
	for start, owner := range map[addr.Runtime]any{
		anonymous: nil,
		missing:   &space.Binary{Path: "missing", Err: fs.ErrNotExist},
		codeCache: &space.Binary{Path: "cache", Err: object.ErrUnknownFormat},
	} {
		s.Insert(unwind.Region{Start: start, End: start + 0x1000, Base: start, Owner: owner})
	}
	return &s
}

// chained returns a thread at the first address, with a frame record for each of the others.
func chained(pc addr.Runtime, returns ...addr.Runtime) *event.Snapshot {
	const sp, frameSize = 0x7000_0000, 32
	s := &event.Snapshot{Arch: arch.AMD64, Memory: unwind.Memory{Start: sp, Stack: make([]byte, frameSize*len(returns))}}
	s.Regs.PC = pc
	s.Regs.Set(s.Arch.SP(), sp)
	s.Regs.Set(s.Arch.FP(), sp+frameSize/2)
	for i, ra := range returns {
		record := frameSize*i + frameSize/2
		binary.LittleEndian.PutUint64(s.Memory.Stack[record:], uint64(sp+record+frameSize))
		binary.LittleEndian.PutUint64(s.Memory.Stack[record+8:], uint64(ra))
	}
	return s
}

func spell(s *Stack) string {
	var names []string
	for _, f := range s.Frames {
		if f.Kind == Generated {
			fn, _, _ := f.Place.Function()
			names = append(names, fn.Name)
		} else {
			names = append(names, fmt.Sprint(f.Binary.Path, "+", f.Address))
		}
	}
	if s.Unreadable != nil {
		names = append(names, "cut at "+s.Unreadable.Path)
	}
	return strings.Join(names, ", ")
}

func TestAStackEndsAtAnUnreadableBinary(t *testing.T) {
	through := chained(anonymous, missing+0x11, anonymous+0x21)
	for name, tc := range map[string]struct {
		options  Options
		snapshot *event.Snapshot
		want     string
	}{
		"its frame pointer may be a caller's": {snapshot: through, want: "[jit code], missing+0x10, cut at missing"},
		"unless the user judges that":         {Options{KeepGuesses: true}, through, "[jit code], missing+0x10, [jit code]"},
		"or the source made the walk": {
			snapshot: &event.Snapshot{Callers: []addr.Runtime{missing + 0x10, anonymous + 0x21}}, want: "missing+0x10, [jit code]",
		},
		"a file that is no binary holds generated code": {snapshot: chained(codeCache, anonymous+0x21), want: "cache+0x0, [jit code]"},
	} {
		if got := NewWalker(tc.options).Walk(&Process{Space: madeUpSpace()}, tc.snapshot); spell(got) != tc.want || got.End == unwind.Whole {
			t.Errorf("%s: the stack is %s (%v), want %s", name, spell(got), got.End, tc.want)
		}
	}
}

func TestGeneratedCodeHasTheNamesThatAreCertain(t *testing.T) {
	const perfMap = "1000 10 JS:*hot /app.js:3:1\n1010 10 old\n1010 10 new\n2000 10 precompiled\n"
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(root, "tmp"), 0o700), os.WriteFile(filepath.Join(root, "tmp", "perf-7.map"), []byte(perfMap), 0o600)); err != nil {
		t.Fatal(err)
	}
	names := jit.Follow(loader.NewDisk(loader.DiskOptions{Sysroot: root}).OpenProcess(7, 7), nil, func(note string) { t.Error(note) })
	got := NewWalker(Options{}).Walk(&Process{Space: madeUpSpace(), JIT: names, When: jit.Always},
		chained(anonymous, anonymous+0x11, missing+1, anonymous+0x21, anonymous+0x10))
	if want := "hot, [jit code], precompiled, [jit code], hot"; spell(got) != want {
		t.Errorf("the stack is %s, want %s", spell(got), want)
	}
}

func TestOnlyACompleteSpaceGivesAStrayCallACaller(t *testing.T) {
	s := chained(0x10, anonymous+0x21)
	binary.LittleEndian.PutUint64(s.Memory.Stack, missing+0x11) // as a call leaves it
	for strays, want := range map[bool]string{false: "", true: "[jit code], missing+0x10, cut at missing"} {
		if got := NewWalker(Options{Strays: strays}).Walk(&Process{Space: madeUpSpace()}, s); spell(got) != want || strays != (got.Stray != nil) {
			t.Errorf("with Strays %v, the stack is %s, want %s", strays, spell(got), want)
		}
	}
}
