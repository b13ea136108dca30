package test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestTimeNamespaces(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self/timens_offsets"); err != nil {
		testenv.Missing(t, "this needs time namespaces")
	}
	shift := func(flags string) (command []string) {
		if flags == "" {
			return nil
		}
		if command = []string{testenv.Tool(t, "unshare"), "--time"}; os.Geteuid() != 0 {
			command = append(command, "--map-root-user")
		}
		return append(command, strings.Fields(flags)...)
	}
	work, markers, jit := harness.Program(t, "work"), harness.Program(t, "markers"), harness.Program(t, "jit")
	for name, flags := range map[string]struct{ skink, target string }{
		"both ahead":              {"--fork --monotonic 90000 --boottime 5", ""},
		"both behind":             {"--fork --monotonic -10", ""},
		"entered by exec":         {"--monotonic 90000", ""},
		"the target ahead":        {"", "--fork --monotonic 90000"},
		"the target behind skink": {"--fork --monotonic 90000", "--fork --monotonic -10"},
	} {
		t.Run(name, func(t *testing.T) {
			withEachSampler(t, func(t *testing.T, sampler string) {
				record := func(command ...string) *harness.Recording {
					line := slices.Concat(shift(flags.skink), []string{harness.Skink(), "record", "-s", sampler}, shift(flags.target), command)
					return harness.NewProgram(t, line[0], line[1:]...).Recording(0)
				}
				began := time.Now()
				r := record(work, "100")
				if length, took := r.Profile().Meta.Duration, time.Since(began); length > took {
					t.Errorf("the profile is %v long, and the whole run took %v", length, took)
				}
				r.Stacks().WantTime("main;work", 100)

				checkTourInC(t, record(markers, "tour"))

				stacks := record(jit, "dump").Stacks()
				wantNoWrongName(stacks)
				wantWhole(t, stacks, "main;run_alpha;alpha;work")
				wantWhole(t, stacks, "main;run_beta;beta;work")
			})
		})
	}
}
