package test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/testenv"
	"github.com/skink-profiler/skink/test/guest"
	"github.com/skink-profiler/skink/test/harness"
)

// buildWrongExidx returns the program as it is built, and a copy that has no DWARF.
func buildWrongExidx(t *testing.T, flags ...string) (withDWARF, without string) {
	t.Helper()
	flags = append(flags, "-O2", "-mthumb", "-funwind-tables", harness.Source("wrong_exidx.c"))
	path := testenv.Compile(t, "wrong", guest.ARM.Compiler, flags...)
	testenv.Output(t, "arm-linux-gnueabihf-objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", "-R", ".debug_frame", path, path+"-bare")
	return path, path + "-bare"
}

func TestWrongExidxInCore(t *testing.T) {
	t.Parallel()
	withDWARF, without := buildWrongExidx(t)
	for path, method := range map[string]string{withDWARF: "eh_frame", without: "code analysis"} {
		thread := traceThreads(t, "--exe", path, "--sysroot", armCore.sysroot(), armCore.dump(t, path, "crash"))[0]
		var got []string
		for _, f := range thread.Frames {
			got = append(got, f.Function+" by "+f.Method)
		}
		want := "^bad_syscall by registers,inner by " + method + ",middle by ARM.exidx,outer by ARM.exidx,main by ARM.exidx,[^,]*,__libc_start_main[^,]*,_start[^,]*$"
		if !regexp.MustCompile(want).MatchString(strings.Join(got, ",")) || thread.Incomplete != "" {
			t.Errorf("got %q (%s); want %s", got, thread.Incomplete, want)
		}
	}
	out := harness.Output(t, "inspect", withDWARF)
	if !regexp.MustCompile(`disagree\n.*bad_syscall.*\n +\.eh_frame +cfa=sp\+16 .*\n +\.ARM\.exidx +cfa=sp\+0 `).MatchString(out) {
		t.Errorf("inspect does not show the wrong entry:\n%s", out)
	}
}
