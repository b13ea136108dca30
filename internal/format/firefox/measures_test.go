package firefox_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/format/firefox"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
)

func twoMeasures(t testing.TB) string {
	p := profiletest.Parse(t, "main;f 2\nmain 3 blocked")
	p.Meta.OtherMeasures = []profile.Measure{{Name: "alloc_space", Unit: profile.Bytes, Period: 512}}
	s := p.Processes[0].Threads[0].Table(1)
	s.Append(ms, 1, 4096, profile.Running)
	s.Draws = []int64{8}
	return string(write(t, p))
}

func TestDamagedMeasuresAreRefused(t *testing.T) {
	good := twoMeasures(t)
	for _, tc := range []struct{ from, to, want string }{
		{`"unit":"bytes"`, `"unit":"furlongs"`, "no unit"},
		{`"period":512`, `"period":0`, "period"},
		{`"measures"`, `"other"`, "of no measure"},
		{`"length":1,"stack":[1]`, `"length":1,"stack":[2]`, "a row of stackTable"}, // one that only colours a wait
		{`"draws":[8]`, `"draws":[0]`, "a number of samples"},
		{`"weight":[4096]`, `"weight":[]`, "0 of the table's 1 rows"},
		{`"weightType":"samples"`, `"weightType":"bytes"`, "weighted in"},
	} {
		if _, err := firefox.Read([]byte(strings.Replace(good, tc.from, tc.to, 1))); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("with %s: got %v, want %q", tc.to, err, tc.want)
		}
	}
}

func TestWeightsThatOverflowAreRefused(t *testing.T) {
	p := profiletest.Parse(t, "main 2")
	p.Meta.OtherMeasures = []profile.Measure{{Name: "alloc_space", Unit: profile.Bytes, Period: 512}}
	for range 5 { // which wrap round to a sum that looks sound
		p.Processes[0].Threads[0].Table(1).Append(ms, 0, 1<<62, profile.Running)
	}
	_, err := firefox.Read(write(t, p))
	for _, err := range []error{err, p.Check()} {
		if !strings.Contains(fmt.Sprint(err), "alloc_space add up") {
			t.Errorf("got %v", err)
		}
	}
}

func TestATimeOnlyProfileHasNoMeasures(t *testing.T) {
	if text := string(write(t, profiletest.Parse(t, "main 2"))); strings.Contains(text, "easures") || !strings.Contains(text, `"skink":{"version":1,`) {
		t.Errorf("the first release should find nothing new in:\n%s", text)
	}
}
