//go:build linux

package ptrace

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/arch"
	"github.com/skink-profiler/skink/internal/testenv"
)

// The lists in x/sys are generated from the kernel's headers.
func TestCallNumbersAreTheKernels(t *testing.T) {
	sys := strings.TrimSpace(testenv.Output(t, "go", "list", "-m", "-f", "{{.Dir}}", "golang.org/x/sys"))
	for column, a := range []arch.Arch{arch.AMD64, arch.I386, arch.ARM64, arch.ARM} {
		goarch := []string{"amd64", "386", "arm64", "arm"}[column]
		text, err := os.ReadFile(filepath.Join(sys, "unix", "zsysnum_linux_"+goarch+".go"))
		if err != nil {
			t.Fatal(err)
		}
		numbers := map[string]int{}
		for _, m := range regexp.MustCompile(`SYS_(\w+) += (\d+)`).FindAllStringSubmatch(string(text), -1) {
			numbers[strings.ToLower(m[1])], _ = strconv.Atoi(m[2])
		}
		for name, c := range fragileCalls {
			want, ok := numbers[name]
			if !ok {
				want = absent
			}
			if c.numbers[column] != want {
				t.Errorf("%s on %s is %d, want %d", name, a, c.numbers[column], want)
			}
		}
		if !isExec(a, numbers["execve"]) || !isExec(a, numbers["execveat"]) {
			t.Errorf("the execs of %s are not %v", a, execs[a])
		}
	}
}

func FuzzCounters(f *testing.F) {
	f.Add(uint32(1), uint32(0), uint32(4000000000))
	f.Fuzz(func(t *testing.T, run, delay, slices uint32) {
		text := fmt.Appendf(nil, "%d %d %d\n", run, delay, slices)
		if got := parseCounters(text); got != (counters{time.Duration(run), time.Duration(delay), int64(slices)}) {
			t.Errorf("%q reads as %v", text, got)
		}
	})
}
