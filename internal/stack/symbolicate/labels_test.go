package symbolicate

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/format/firefox"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/test/testenv"
)

// A stored profile without names has all that the merge needs.
func TestLabelsAreMergedWhenNamesComeLater(t *testing.T) {
	r := newRecording()
	r.Profile.Meta.Interval = time.Millisecond
	path := testenv.Compile(t, "labels.so", "gcc", "-O2", "-g", "-shared", "testdata/labels.c")
	lib := r.addLib(t, path)
	at := map[string]addr.Rel{}
	for line := range strings.Lines(testenv.Output(t, "nm", "--defined-only", path)) {
		fields := strings.Fields(line)
		a, _ := strconv.ParseUint(fields[0], 16, 32)
		at[fields[2]] = addr.Rel(a)
	}
	inner := r.Native(lib, at["in_inner"], profile.CategoryUser)
	first, second := r.Pushed("first", profile.CategoryInherit, at["in_outer"]), r.Pushed("second", profile.CategoryInherit, at["in_mid"])
	r.sample(inner)
	r.sample(inner, second)
	r.sample(inner, first, second, r.Pushed("third", profile.CategoryInherit, at["in_mid"]), inner)
	r.sample(r.Native(lib, at["in_outer"], profile.CategoryUser), second)

	var stored bytes.Buffer
	if err := firefox.Write(&stored, r.Profile); err != nil {
		t.Fatal(err)
	}
	read, err := firefox.Read(stored.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	p := Profile(read, r.open, nil)
	var got []string
	for _, stack := range p.Processes[0].Threads[0].Samples.Stack {
		var names []string
		for ; stack != profile.None; stack = p.Stacks[stack].Caller {
			names = append(names, p.Funcs[p.Frames[p.Stacks[stack].Frame].Func].Name)
		}
		slices.Reverse(names)
		got = append(got, strings.Join(names, ";"))
	}
	want := []string{"Outer;Mid;Inner", "Outer;Mid;second;Inner", "Outer;first;Mid;second;third;Inner;Outer;Mid;Inner", "Outer;second"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
