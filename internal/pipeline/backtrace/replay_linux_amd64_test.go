package backtrace

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/dump"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/test/testenv/saved"
)

// dumpsOf returns what a dump would have held at each sample of a run. A child of a fork has its parent's code.
func dumpsOf(t *testing.T, run *saved.Run) (dumps []*dump.Process) {
	code := map[int][]event.Map{}
	for _, record := range run.Records {
		task, at := saved.Layout.Origin(record)
		switch record.Type() {
		case perfrecord.TypeFork:
			_, parent := record.Tasks()
			code[task.PID] = code[parent.PID]
		case perfrecord.TypeComm:
			code[task.PID] = nil
		case perfrecord.TypeMmap2:
			m, _, _ := record.Map(at)
			others := slices.DeleteFunc(slices.Clone(code[task.PID]), func(old event.Map) bool { return old.Start == m.Start })
			code[task.PID] = slices.SortedFunc(slices.Values(append(others, m)), func(a, b event.Map) int { return cmp.Compare(a.Start, b.Start) })
		case perfrecord.TypeSample:
			var s perfrecord.Sample
			if err := saved.Layout.Sample(record, &s); err != nil {
				t.Fatal(err)
			}
			dumps = append(dumps, &dump.Process{
				PID: s.PID, Arch: arch.AMD64, Code: code[s.PID], Threads: []dump.Thread{{TID: s.TID, Regs: s.Regs}},
				Image: func(*event.Map) []byte { return nil },
				Read: func(a addr.Runtime, buf []byte) int {
					return copy(buf, s.Memory.Stack[min(uint64(a-s.Memory.Start), uint64(len(s.Memory.Stack))):])
				},
			})
		}
	}
	return dumps
}

func spell(thread Thread) string {
	var names []string
	for _, f := range thread.Frames {
		if strings.HasPrefix(f.Module, "libc.") {
			names = append(names, "libc")
			continue
		}
		for _, fn := range f.Functions {
			names = append(names, fn.Function)
		}
	}
	if thread.Incomplete != "" {
		names = append(names, profile.IncompleteStack)
	}
	return saved.Join(names)
}

func TestDumpsGiveExactFrames(t *testing.T) {
	run := saved.Capture(t)
	dumps := dumpsOf(t, run)
	trace := func(d *dump.Process) *Trace {
		return ofDump(d, &dumpLoader{Disk: loader.NewDisk(loader.DiskOptions{}), dump: d, images: map[string]*object.File{}}, time.Time{}, &locate.Finder{})
	}
	with := func(function string) *dump.Process {
		return dumps[slices.IndexFunc(run.Stacks, func(stack string) bool { return strings.Contains(stack, function) })]
	}
	for i, want := range run.Stacks {
		if got := spell(trace(dumps[i]).Threads[0]); got != want {
			t.Errorf("the stack is %s, want %s", got, want)
		}
	}

	// Frame 0 is sample. The innermost descend calls it from another place than the other 99 call descend.
	for function, want := range map[string]string{"descend": "  ... #2 98 more times, up to #100\n", "trapped": "<signal handler called>\n  #3 "} {
		var text strings.Builder
		if err := trace(with(function)).WriteText(&text); err != nil || !strings.Contains(text.String(), want) {
			t.Errorf("the text lacks %q (%v):\n%s", want, err, &text)
		}
	}

	if err := os.Remove(run.Plugins[1]); err != nil {
		t.Fatal(err)
	}
	if cut := trace(with("in_b")).Threads[0]; len(cut.Frames) != 2 || cut.Frames[1].Module != "b.so" || cut.Incomplete != "no usable file for b.so" {
		t.Errorf("without its library, the stack is %s: %s", spell(cut), cut.Incomplete)
	}
}
