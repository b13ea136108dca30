//go:build linux

package tracer

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/test/testenv"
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
		for name, c := range callKinds {
			want, ok := numbers[name]
			if !ok {
				want = absent
			}
			if c.numbers[column] != want {
				t.Errorf("%s on %s is %d, want %d", name, a, c.numbers[column], want)
			}
		}
	}
}
