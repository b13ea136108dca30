package symbolicate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

// app builds the test program, and returns the relative addresses of its symbols, with labels' numbers left off.
func app(t *testing.T) (path string, at map[string][]addr.Rel) {
	const base = 0x400000
	path = testenv.Compile(t, "app", "g++", "-O2", "-g", "-no-pie", fmt.Sprintf("-Wl,-Ttext-segment=%#x", base), "testdata/app.cc")
	at = map[string][]addr.Rel{}
	for _, m := range regexp.MustCompile(`(?m)^(\w+) \w (\w+?)\d*$`).FindAllStringSubmatch(testenv.Output(t, "nm", "-n", path), -1) {
		a, _ := strconv.ParseUint(m[1], 16, 64)
		at[m[2]] = append(at[m[2]], addr.Rel(a-base))
	}
	return path, at
}

// recording is a profile with one thread, whose Libs are backed by modules.
type recording struct {
	*profile.Builder
	thread  *profile.Thread
	modules []*module.Module
}

func newRecording() *recording {
	r := &recording{Builder: profile.NewBuilder(), thread: &profile.Thread{TID: 1}}
	r.Profile.Processes = []*profile.Process{{PID: 1, Threads: []*profile.Thread{r.thread}}}
	return r
}

func (r *recording) addLib(t testing.TB, path string) profile.LibID {
	lib := profile.Lib{Name: filepath.Base(path), DebugName: path}
	var m *module.Module
	if file, err := object.Open(path); err == nil {
		m = module.New(file, nil)
		t.Cleanup(m.Close)
		lib.DebugID = m.ID.Debug
	}
	r.modules = append(r.modules, m)
	return r.Lib(lib)
}

func (r *recording) open(id profile.LibID) (*module.Module, error) {
	if r.modules[id] == nil {
		return nil, errors.New("the file is gone")
	}
	return r.modules[id], nil
}

func (r *recording) sample(frames ...profile.FrameID) {
	stack := profile.StackID(profile.None)
	for _, frame := range frames {
		stack = r.Stack(stack, frame)
	}
	r.thread.Samples.Append(time.Duration(r.thread.Samples.Len()), stack, profile.Millisecond, profile.Running)
}

func (r *recording) code(lib profile.LibID, a addr.Rel) profile.FrameID {
	return r.Native(lib, a, profile.CategoryUser)
}

// stacks spells each sample's stack, with a + for each level of inlining.
func stacks(t *testing.T, p *profile.Profile) (lines []string) {
	if err := p.Check(); err != nil || !p.Meta.Symbolicated {
		t.Fatalf("error %v, symbolicated %t", err, p.Meta.Symbolicated)
	}
	for _, stack := range p.Processes[0].Threads[0].Samples.Stack {
		var names []string
		for ; stack != profile.None; stack = p.Stacks[stack].Caller {
			frame := p.Frames[p.Stacks[stack].Frame]
			fn := p.Funcs[frame.Func]
			name := strings.Repeat("+", int(frame.InlineDepth)) + fn.Name
			if fn.File != "" {
				name += fmt.Sprintf(" %s:%d", filepath.Base(fn.File), frame.Line)
			}
			names = slices.Insert(names, 0, name)
		}
		lines = append(lines, strings.Join(names, "; "))
	}
	return lines
}

func TestNamesAndExpandsFrames(t *testing.T) {
	path, at := app(t)
	r := newRecording()
	lib := r.addLib(t, path)
	unused := r.addLib(t, "unused.so")
	inlined, separate := at["at_inner"][0], at["at_inner"][1]
	if separate != at["_ZL5inneri"][0] {
		inlined, separate = separate, inlined
	}
	named := r.Frame(profile.Frame{Func: r.Func(profile.Func{Name: "kept", Lib: lib}), Address: 1, Symbol: r.Symbol(profile.Symbol{Lib: lib, Name: "kept"})})
	r.sample(r.Label("root", profile.CategoryOther), r.code(lib, inlined), r.code(lib, separate))
	r.sample()
	r.sample(named, r.code(lib, at["at_outer"][0]), r.code(lib, at["at_outer"][1]), r.code(lib, at["at_stray"][0]))
	before := slices.Clone(r.thread.Samples.Stack)

	var reports [][2]int
	p := Profile(r.Profile, r.open, func(done, total int) { reports = append(reports, [2]int{done, total}) })
	want := []string{
		"root; outer() app.cc:15; +middle() app.cc:9; ++inner(int) app.cc:5; inner(int) app.cc:5",
		"",
		"kept; outer() app.cc:13; outer() app.cc:14; outer() app.cc:0",
	}
	if diff := cmp.Diff(want, stacks(t, p)); diff != "" {
		t.Error(diff)
	}
	for _, frame := range p.Frames {
		if frame.Address == inlined && (p.Symbols[frame.Symbol].Name != "outer()" || p.Symbols[frame.Symbol].Start != at["_Z5outerv"][0] || frame.Category != profile.CategoryUser) {
			t.Errorf("%+v is in %+v", frame, p.Symbols[frame.Symbol])
		}
	}
	if p.Libs[lib].Symbols != profile.SymbolsDebugInfo || p.Libs[lib].SymbolHint != "" || p.Libs[unused].Symbols != profile.SymbolsNotNeeded {
		t.Errorf("%+v", p.Libs)
	}
	if !slices.Equal(reports, [][2]int{{5, 5}}) {
		t.Errorf("progress %v", reports)
	}
	if !slices.Equal(before, r.thread.Samples.Stack) || r.Profile.Meta.Symbolicated || r.Profile.Libs[lib].Symbols != "" {
		t.Error("the input was changed")
	}
	if diff := cmp.Diff(p, Profile(p, nil, nil)); diff != "" {
		t.Errorf("a second pass changes the profile:\n%s", diff)
	}
}

func TestTroubleCostsOnlyThatLibsNames(t *testing.T) {
	path, at := app(t)
	place, start := at["at_outer"][1], at["_Z5outerv"][0]
	junk := path + ".junk"
	if err := os.WriteFile(junk, []byte(strings.Repeat("junk", 64)), 0o600); err != nil {
		t.Fatal(err)
	}
	variant := func(name string, flags ...string) string {
		out := filepath.Join(filepath.Dir(path), name)
		testenv.Output(t, "objcopy", append(flags, path, out)...)
		return out
	}
	if err := os.Link(junk, filepath.Join(filepath.Dir(path), "refused.debug")); err != nil {
		t.Fatal(err)
	}
	cases := []struct {
		path, name string
		status     profile.SymbolStatus
		hint       string
	}{
		{path, "outer() app.cc:14", profile.SymbolsDebugInfo, ""},
		{variant("table", "--strip-debug"), "outer()", profile.SymbolsTable, ""},
		{variant("stripped", "--strip-all"), "stripped+" + start.String(), profile.SymbolsNone, "install its debug package"},
		{variant("refused", "--strip-all"), "refused+" + start.String(), profile.SymbolsNone, "refused.debug was not used (not an ELF, Mach-O, PE or PDB file)"},
		{variant("corrupt", "--update-section", ".debug_info="+junk), "outer()", profile.SymbolsDebugInfo, "is damaged"},
		{"gone", "gone+" + place.String(), profile.SymbolsNone, "the file is gone"},
		{variant("shrunk"), "shrunk+" + place.String(), profile.SymbolsDebugInfo, "shrank"},
		{variant("rebuilt"), "rebuilt+" + place.String(), profile.SymbolsNone, "from another build"},
	}
	r := newRecording()
	for _, tc := range cases {
		lib := r.addLib(t, tc.path)
		r.sample(r.code(lib, place))
		switch filepath.Base(tc.path) {
		case "shrunk":
			if err := os.Truncate(tc.path, 0); err != nil {
				t.Fatal(err)
			}
		case "rebuilt":
			r.Profile.Libs[lib].DebugID = strings.Repeat("0", 33)
		}
	}
	p := Profile(r.Profile, r.open, nil)
	for i, got := range stacks(t, p) {
		if tc, lib := cases[i], p.Libs[i]; got != tc.name || lib.Symbols != tc.status || !strings.Contains(lib.SymbolHint, tc.hint) || (tc.hint == "") != (lib.SymbolHint == "") {
			t.Errorf("got %q, %q, %q; want %+v", got, lib.Symbols, lib.SymbolHint, tc)
		}
	}
}

func TestPrefetchLeavesNothingToRead(t *testing.T) {
	path, at := app(t)
	r := newRecording()
	lib, place := r.addLib(t, path), at["at_outer"][0]
	r.sample(r.code(lib, place))
	r.modules[lib].Prefetch(place)
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	if p := Profile(r.Profile, r.open, nil); stacks(t, p)[0] != "outer() app.cc:13" || p.Libs[lib].SymbolHint != "" {
		t.Errorf("got %q, %+v", stacks(t, p), p.Libs)
	}
}

// BenchmarkPrefetched measures what is left to do when a recording ends: 10,000 stacks of 20 frames.
func BenchmarkPrefetched(b *testing.B) {
	r := newRecording()
	lib := r.addLib(b, oracle.SystemDebugFile(b, "/lib/*/libc.so.6", "libc6-dbg"))
	var frames []profile.FrameID
	for _, a := range oracle.Addresses(b, r.modules[lib].File, 10000) {
		r.modules[lib].Prefetch(addr.Rel(a))
		frames = append(frames, r.code(lib, addr.Rel(a)))
		r.sample(frames[max(0, len(frames)-20):]...)
	}
	for b.Loop() {
		Profile(r.Profile, r.open, nil)
	}
}
