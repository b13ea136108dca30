package procfs

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// OnlineCPUs lists the CPUs that can run a thread.
func OnlineCPUs() ([]int, error) {
	text, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return cpusInStat() // a container may have no /sys
	}
	var cpus []int
	for span := range strings.SplitSeq(strings.TrimSpace(string(text)), ",") {
		var first, last int
		n, _ := fmt.Sscanf(span, "%d-%d", &first, &last)
		if n == 0 {
			return nil, fmt.Errorf("cannot read the list of online CPUs, %q", text)
		}
		for cpu := first; cpu <= max(first, last); cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

func cpusInStat() ([]int, error) {
	text, err := os.ReadFile("/proc/stat")
	var cpus []int
	for line := range strings.Lines(string(text)) {
		label, _, _ := strings.Cut(line, " ")
		if cpu, err := strconv.Atoi(strings.TrimPrefix(label, "cpu")); err == nil {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, err
}

// CPUName returns the processor's model, or "" if the kernel does not say.
func CPUName() string {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return ""
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if key, value, _ := strings.Cut(lines.Text(), ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
