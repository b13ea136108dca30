package folded_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/format/folded"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
)

func fold(t *testing.T, p *profile.Profile, perThread bool) string {
	t.Helper()
	var out strings.Builder
	if err := folded.Write(&out, calltree.New(p, calltree.Options{}).Select(calltree.Selection{}), perThread); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestWrite(t *testing.T) {
	const threads = "process 5 app\nthread 6 b\nm 1\nm;f 2\nthread 7 a\nm;f 4\nthread 8 idle"
	for _, tc := range []struct {
		name, text string
		perThread  bool
		want       string
	}{
		{name: "empty"},
		{name: "sorted and merged", text: "m;b 1\nm;a{line=1} 2\nm 4\nm;a{line=2} 3\nm;c 9 blocked", want: "m 4\nm;a 5\nm;b 1\n"},
		{name: "plain names", text: "m;[label];f;f;g{inline} 1", want: "m;[label];f;f;g 1\n"},
		{name: "namesakes share a line", text: "f{lib=a} 1\nf{lib=b} 2", want: "f 3\n"},
		{name: "no stack", text: "- 2", want: "[no stack] 2\n"},
		{name: "fractions add up", text: "a 0.4\nb 0.4\nc 0.4\nd 0.4\ne 0.4", want: "b 1\nd 1\n"},
		{name: "threads merged", text: threads, want: "m 1\nm;f 6\n"},
		{name: "threads apart", text: threads, perThread: true, want: "a-5/7;m;f 4\nb-5/6;m 1\nb-5/6;m;f 2\n"},
	} {
		if got := fold(t, profiletest.Parse(t, tc.text), tc.perThread); got != tc.want {
			t.Errorf("%s: got %q; want %q", tc.name, got, tc.want)
		}
	}
}

func TestNamesCannotBreakLines(t *testing.T) {
	p := profiletest.Parse(t, "a;b;c 1")
	p.Funcs[0].Name, p.Funcs[1].Name, p.Funcs[2].Name = "", "<[u8; 4]>::f", "x 9\r\ny"
	p.Processes[0].Threads[0].Name = "t;\n"
	if got, want := fold(t, p, true), `t:\x0a-1/1;[unknown];<[u8: 4]>::f;x 9\x0d\x0ay 1`+"\n"; got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestRoundingKeepsEveryPrefixTrue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var text strings.Builder
		errorUnder := map[string]float64{}
		add := func(stack string, intervals float64) {
			for n := 0; n <= len(stack); n += 2 {
				errorUnder[stack[:n]] += intervals
			}
		}
		for range 200 {
			stack := ""
			for range 1 + random.IntN(5) {
				stack += string("abc"[random.IntN(3)]) + ";"
			}
			weight := float64(random.IntN(200)) / 100
			fmt.Fprintln(&text, strings.TrimSuffix(stack, ";"), weight)
			add(stack, -weight/2)
		}
		p := profiletest.Parse(t, text.String())
		p.Meta.Interval *= 2
		for line := range strings.Lines(fold(t, p, false)) {
			stack, count, _ := strings.Cut(strings.TrimSpace(line), " ")
			n, err := strconv.Atoi(count)
			if err != nil || n < 1 {
				t.Fatalf("bad line %q", line)
			}
			add(stack+";", float64(n))
		}
		for prefix, e := range errorUnder {
			if math.Abs(e) >= 1 {
				t.Fatalf("the total under %q is off by %.2f intervals", prefix, e)
			}
		}
	}
}
