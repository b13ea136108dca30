package firefox_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/format/firefox"
	"github.com/skink-profiler/skink/internal/profile"
)

const (
	ms = time.Millisecond
	us = time.Microsecond
)

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// otherWriter returns that fixture with pairs of texts replaced.
func otherWriter(t *testing.T, pairs ...string) []byte {
	t.Helper()
	text := string(fixture(t, "other-writer.json"))
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the fixture lacks %s", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return []byte(text)
}

func TestReadOtherWriter(t *testing.T) {
	got := read(t, otherWriter(t))
	same(t, got, read(t, write(t, got)))
	dropMarkers(got)
	same(t, profile.Meta{
		Product: "browser", Start: time.Unix(1750000000, 250000), Duration: 13 * ms, Interval: 2 * ms, Symbolicated: true,
	}, got.Meta)
	same(t, []profile.Func{
		{Name: "start", Lib: 1},
		{Name: `Event "café"`, Lib: profile.None},
		{Name: "blend", Lib: 1, File: "gfx/blend.c"},
		{Name: "clamp", Lib: 1, File: "gfx/blend.c"},
		{Name: "onclick", Lib: profile.None, File: "https://example.org/a.js"},
	}, got.Funcs)
	same(t, []profile.Frame{
		{Func: 0, Address: 2064, Symbol: 0},
		{Func: 1, Symbol: profile.None, Category: profile.FirstOwnCategory},
		{Func: 2, Address: 8200, Symbol: 1, Line: 90, Category: profile.CategoryUser},
		{Func: 3, Address: 8200, Symbol: 1, Line: 14, Category: profile.CategoryUser, InlineDepth: 1},
		{Func: 4, Symbol: profile.None, Line: 3, Category: profile.FirstOwnCategory},
	}, got.Frames)
	same(t, []*profile.Process{{
		PID: 70, Name: "Web Content", Start: 500 * us, End: 13 * ms,
		Threads: []*profile.Thread{
			{TID: 70, Name: "GeckoMain", Start: 500 * us, End: 13 * ms, Samples: profile.Samples{
				Time:   []time.Duration{2 * ms, 4 * ms, 12 * ms, 13 * ms},
				Stack:  []profile.StackID{3, 4, 1, profile.None},
				Weight: []time.Duration{2 * ms, 2 * ms, 8 * ms, ms},
				State:  []profile.State{profile.Running, profile.Running, profile.Blocked, profile.Running},
			}},
			{TID: 71, Name: "Decoder", Start: ms, End: 9 * ms, Samples: profile.Samples{
				Time:   []time.Duration{3 * ms, 6500 * us},
				Stack:  []profile.StackID{0, 3},
				Weight: []time.Duration{250 * us, 3 * ms},
				State:  []profile.State{profile.Running, profile.Running},
			}},
		},
	}}, got.Processes)
}

func dropMarkers(p *profile.Profile) {
	p.Meta.MarkerSchemas = nil
	for _, process := range p.Processes {
		process.Counters = nil
		for _, thread := range process.Threads {
			thread.Markers = nil
		}
	}
}

func TestUnmeasuredCPUTimeIsNotWaiting(t *testing.T) {
	p := read(t, otherWriter(t, "1999.5", "0"))
	same(t, make([]profile.State, 4), p.Processes[0].Threads[0].Samples.State)
}

func TestSamplesComeInOrder(t *testing.T) {
	s := read(t, otherWriter(t, "[3, 6.5]", "[6.5, 3]")).Processes[0].Threads[1].Samples
	same(t, []time.Duration{3 * ms, 6500 * us}, s.Time)
	same(t, []profile.StackID{3, 0}, s.Stack)
	same(t, []time.Duration{3 * ms, 250 * us}, s.Weight)
}

func TestReadNamesTheFault(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{`"stack": [3, 4`, `"stack": [3, 5`, `threads[0].samples.stack has "5" in row 1, which is not a row of stackTable`},
		{`"stack": [3, 4`, `"stack": [3, 1.5`, `threads[0].samples.stack has "1.5" in row 1`},
		{`"stack": [3, 4`, `"stack": [3, 18446744073709551617`, `threads[0].samples.stack has`},
		{`"stack": [3, 4`, `"stack": [3 4`, `threads[0].samples.stack is not valid JSON`},
		{`"stack": [3, 4`, `"stack": [3`, `threads[0].samples.stack has 3 of the table's 4 rows`},
		{`"stack": [3, 4`, `"stack": [3, 4, 4`, `more than the table's 4 rows`},
		{`"stack": [3, 4`, `"heap": [3, 4`, `threads[0].samples.stack is missing`},
		{`[3, 6.5]`, `[3, 1e99]`, `threads[1].samples.time has "1e99"`},
		{`[3, 6.5]`, `[3, 99999999999999]`, `threads[1].samples.time has`},
		{`"prefix": [null, 0`, `"prefix": [null, 1`, `not an earlier row`},
		{`"length": 5`, `"length": 2000000000`, `shared.stackTable.length is 2000000000`},
		{`[2064,`, `[4294967296,`, `not a 32-bit address`},
		{`"interval": 2`, `"interval": 0`, `meta.interval`},
		{`"tracing-ms"`, `"bytes"`, `weighted in "bytes"`},
		{`"libs":`, `"skink": {"version": 2, "processes": 7}, "libs":`, `version 2, and this skink reads up to version 1`},
	} {
		if _, err := firefox.Read(otherWriter(t, tc.old, tc.new)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %s", tc.new, err, tc.want)
		}
	}
}

func TestEveryCutIsReportedAsOne(t *testing.T) {
	for _, name := range []string{"other-writer.json", storedV1} {
		data := bytes.TrimSpace(fixture(t, name))
		for n := 1; n < len(data); n++ {
			if _, err := firefox.Read(data[:n]); !errors.Is(err, firefox.ErrCut) {
				t.Fatalf("%s cut after %q: got %v", name, data[max(n-20, 0):n], err)
			}
		}
	}
}

// TestEveryIndexIsChecked puts wrong numbers in the place of each digit.
func TestEveryIndexIsChecked(t *testing.T) {
	for _, name := range []string{"other-writer.json", storedV1} {
		data := fixture(t, name)
		for i, c := range data {
			if '0' <= c && c <= '9' && strings.ContainsRune("[,: ", rune(data[i-1])) {
				for _, wrong := range []string{"-2", "-1", "null", "0", "7", "99"} {
					checkTrustworthy(t, slices.Concat(data[:i], []byte(wrong), data[i+1:]))
				}
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fixture(f, "other-writer.json"))
	f.Add(fixture(f, storedV1))
	f.Fuzz(checkTrustworthy)
}

// checkTrustworthy follows every index of what Read accepts, and panics on a bad one.
func checkTrustworthy(t *testing.T, data []byte) {
	p, err := firefox.Read(data)
	if err != nil {
		return
	}
	for _, s := range p.Symbols {
		_ = p.Libs[s.Lib]
	}
	for _, f := range p.Funcs {
		follow(p.Libs, f.Lib)
	}
	for _, f := range p.Frames {
		_ = p.Funcs[f.Func]
		follow(p.Symbols, f.Symbol)
	}
	for row, s := range p.Stacks {
		_ = p.Frames[s.Frame]
		follow(p.Stacks[:row], s.Caller)
	}
	for _, process := range p.Processes {
		for _, m := range process.Mappings {
			_ = p.Libs[m.Lib]
		}
		for _, thread := range process.Threads {
			s := thread.Samples
			if n := s.Len(); len(s.Stack) != n || len(s.Weight) != n || len(s.State) != n || !slices.IsSorted(s.Time) {
				t.Fatalf("uneven or unordered samples: %v", s)
			}
			for _, stack := range s.Stack {
				follow(p.Stacks, stack)
			}
		}
	}
	var again bytes.Buffer
	if err := firefox.Write(&again, p); err != nil || !json.Valid(again.Bytes()) {
		t.Fatalf("cannot write what was read: %v", err)
	}
}

func follow[Row any, ID ~int32](table []Row, row ID) {
	if row != profile.None {
		_ = table[row]
	}
}
