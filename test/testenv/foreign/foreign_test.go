package foreign

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/testenv"
)

func TestEveryTargetLinksWithDebugInformation(t *testing.T) {
	for _, target := range slices.Concat(AppleTargets, MSVCTargets, MinGWTargets) {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			p := Build(t, target)
			dump := []string{"llvm-dwarfdump", "--name=cascade<3>", p.Debug}
			if target.Toolchain == MSVC {
				dump = []string{"llvm-pdbutil", "dump", "--symbols", p.Debug}
			}
			if !strings.Contains(testenv.Output(t, dump[0], dump[1:]...), "cascade") {
				t.Errorf("%s does not describe the inlined function cascade", p.Debug)
			}
			if again := Build(t, target); again.Dir != p.Dir {
				t.Errorf("built in %s and again in %s", p.Dir, again.Dir)
			}
		})
	}
}

func TestUnusedBuildsAreRemoved(t *testing.T) {
	t.Setenv("SKINK_TOOLS", t.TempDir())
	build := func(key string) string { return cached(t, key, func(string) {}) }
	for _, dir := range []string{build("unused"), build("used")} {
		if err := os.Chtimes(dir, time.Time{}, time.Now().AddDate(0, -1, 0)); err != nil {
			t.Fatal(err)
		}
	}
	used := build("used")
	left, _ := filepath.Glob(filepath.Join(filepath.Dir(build("new")), "u*"))
	if len(left) != 2 || left[1] != used {
		t.Errorf("left are %q; want %s and its link", left, used)
	}
}
