package test

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skink-profiler/skink/internal/base/outfile"
	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// The release rounded the margins of counts, but cut off those of folded stacks. Now all are rounded.
var roundedMargins = strings.NewReplacer(`"margin":270849226,`, `"margin":270849227,`, `"margin":7460908,`, `"margin":7460909,`)

// In a range, the release let samples overlap and leave gaps. Now the requests have their whole length, and nothing from outside.
var laidOutRanges = strings.NewReplacer(
	"[runnable] 142\n", "[runnable] 148\n",
	"inside;[runnable] 18\n", "inside;[runnable] 17\n",
	"_start;__libc_start_main;__libc_start_call_main;main;tour;outside 1\n", "",
	"--per-thread\nsh-19424/19424;", "--per-thread\nsh-19424/19424;[runnable] 1\nsh-19424/19424;",
)

// TestProfilesOfTheFirstRelease replays the transcripts that testdata/release/make.sh took: on each profile as
// the release wrote it, and again after today's skink has rewritten it.
func TestProfilesOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	released, rewritten := filepath.Join(testenv.Root(), "test", "testdata", "release"), t.TempDir()
	transcripts, err := filepath.Glob(filepath.Join(released, "*.txt"))
	if err != nil || len(transcripts) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, path := range transcripts {
		name := strings.TrimSuffix(filepath.Base(path), ".txt") + ".json.gz"
		rewrite(t, filepath.Join(released, name), filepath.Join(rewritten, name))
	}
	for _, path := range transcripts {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			for _, exchange := range strings.Split("\n"+string(harness.ReadFile(t, path)), "\n$ skink ")[1:] {
				if strings.Contains(exchange, "--from") || strings.Contains(exchange, "--during") {
					exchange = laidOutRanges.Replace(exchange + "\n")
				}
				args, want, _ := strings.Cut(roundedMargins.Replace(exchange), "\n")
				for _, dir := range []string{released, rewritten} {
					c := harness.New(t, strings.Fields(args)...)
					c.Dir = dir
					result := c.Exits(0)
					got := result.Stderr + result.Stdout
					if strings.Contains(args, "pprof") {
						got = unpackedSum(t, result.Stdout)
					}
					if diff := cmp.Diff(strings.TrimRight(want, "\n"), strings.TrimRight(got, "\n")); diff != "" {
						t.Errorf("skink %s, in %s (-release +today):\n%s", args, dir, diff)
					}
				}
			}
		})
	}
}

// rewrite does not go through import, which would look for the recorded binaries again.
func rewrite(t *testing.T, from, to string) {
	p, err := format.Load(from)
	if err != nil {
		t.Fatal(err)
	}
	out, err := outfile.Create(to)
	if err == nil {
		err = format.Save(out, p)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func unpackedSum(t *testing.T, packed string) string {
	sum := sha256.New()
	r, err := gzip.NewReader(strings.NewReader(packed))
	if err == nil {
		_, err = io.Copy(sum, r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
