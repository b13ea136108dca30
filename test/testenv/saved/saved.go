// Package saved makes perf records to replay: those that an x86-64 Linux program saves of
// itself, with the frames that its source gives each sample. It needs no perf events.
package saved

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
	"github.com/skink-profiler/skink/test/testenv"
)

// typeFrames is the program's own kind of record, which names the next sample's frames.
const typeFrames = 1000

// Layout is that of the records.
var Layout = perfrecord.Layout{
	Arch:     arch.AMD64,
	Fields:   perfrecord.FieldTID | perfrecord.FieldTime | perfrecord.FieldRegsUser | perfrecord.FieldStackUser,
	RegsMask: 1<<1 | 7<<6 | 0xf<<20, // rbx, rbp, rsp, rip, r12 to r15
}

// Run is one run of the program. It forks, execs, takes a signal, and loads two libraries in turn at one address.
type Run struct {
	Records []perfrecord.Record // in order of time
	Plugins []string            // the libraries' paths
	Stacks  []string            // the true one of each sample, as Fold spells it
}

// Capture builds the program and runs it.
func Capture(t testing.TB) *Run {
	t.Helper()
	build := func(name, source string, flags ...string) string {
		source = filepath.Join(testenv.Root(), "test", "testenv", "saved", "testdata", source)
		return testenv.Compile(t, name, "gcc", append(flags, source, "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls")...)
	}
	run := &Run{Plugins: []string{
		build("a.so", "plugin.c", "-shared", "-fPIC", "-DNAME=in_a", "-DROOM=256"),
		build("b.so", "plugin.c", "-shared", "-fPIC", "-DNAME=in_b", "-DROOM=512"),
	}}
	// Neither is position-independent, so the two programs overlap.
	saver, successor := build("saver", "saver.c", "-no-pie"), build("successor", "saver.c", "-no-pie", "-DSUCCESSOR")
	path := filepath.Join(testenv.TempDir(t), "records")
	// The replay comes after their end, when only a time stamp can show that a file was written before it was mapped.
	const twoSlowestTicks = 20 * time.Millisecond
	time.Sleep(twoSlowestTicks)
	testenv.Output(t, saver, path, run.Plugins[0], run.Plugins[1], successor)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for len(data) > 0 {
		record := perfrecord.Record(data[:perfrecord.Record(data).Size()])
		if data = data[len(record):]; record.Type() == typeFrames {
			frames, _, _ := bytes.Cut(record[perfrecord.HeaderSize:], []byte{0})
			run.Stacks = append(run.Stacks, strings.Replace(string(frames), "main;", "START;main;", 1))
		} else {
			run.Records = append(run.Records, record)
		}
	}
	return run
}

// startUp has as many frames as the C library's release takes to call main.
var startUp = regexp.MustCompile(`^_start;(libc;){1,2}main;`)

// Check compares the stacks of p's samples, in order of time, with the true ones.
func (r *Run) Check(t testing.TB, p *profile.Profile) {
	t.Helper()
	type sample struct {
		at    time.Duration
		stack string
	}
	var samples []sample
	for _, process := range p.Processes {
		for _, thread := range process.Threads {
			for i, stack := range thread.Samples.Stack {
				samples = append(samples, sample{thread.Samples.Time[i], Fold(p, stack)})
			}
		}
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.at, b.at) })
	var got []string
	for _, s := range samples {
		got = append(got, s.stack)
	}
	if want := r.Stacks; len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the stacks are\n%s\n\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// Fold spells a stack from its root. It calls each frame of the C library "libc", since its names depend on what is installed.
func Fold(p *profile.Profile, stack profile.StackID) string {
	var names []string
	for ; stack != profile.None; stack = p.Stacks[stack].Caller {
		frame := p.Frames[p.Stacks[stack].Frame]
		switch fn := p.Funcs[frame.Func]; {
		case fn.Lib == profile.None || !strings.HasPrefix(p.Libs[fn.Lib].Name, "libc."):
			names = append(names, fn.Name)
		case frame.InlineDepth == 0:
			names = append(names, "libc")
		}
	}
	return Join(names)
}

// Join spells a stack that is given innermost first, with START for all that comes before main.
func Join(names []string) string {
	slices.Reverse(names)
	return startUp.ReplaceAllString(strings.Join(names, ";"), "START;main;")
}
