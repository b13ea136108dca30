//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func printMachine(b *bench) {
	var system unix.Utsname
	var info unix.Sysinfo_t
	b.check(unix.Uname(&system))
	b.check(unix.Sysinfo(&info))
	paranoid, err := harness.PerfEventParanoid()
	b.check(err)
	cpu := runtime.GOARCH
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(harness.ReadFile(b, "/proc/cpuinfo")); model != nil {
		cpu = string(model[1])
	}

	fmt.Printf("- %s, %d cores, %.0f GiB; load %.1f at the start\n", cpu, runtime.NumCPU(),
		float64(info.Totalram)*float64(info.Unit)/(1<<30), float64(info.Loads[0])/(1<<unix.SI_LOAD_SHIFT))
	fmt.Printf("- Linux %s, perf_event_paranoid=%d, user ID %d\n", unix.ByteSliceToString(system.Release[:]), paranoid, os.Geteuid())
	versions := []string{runtime.Version()}
	for _, tool := range []string{"perf", "samply", "llvm-symbolizer", "g++"} {
		if version := versionOf(tool); version != "" {
			versions = append(versions, tool+" "+version)
		}
	}
	fmt.Println("-", strings.Join(versions, ", "))
	for _, p := range allProfilers(b) {
		if p.unavailable != "" {
			fmt.Printf("- %s is not run: %s\n", p.name, p.unavailable)
		}
	}
}

func versionOf(tool string) string {
	path, err := testenv.LookTool(tool)
	if err != nil {
		return ""
	}
	out, _ := exec.Command(path, "--version").Output()
	return string(regexp.MustCompile(`\d+(\.\d+)+`).Find(out))
}
