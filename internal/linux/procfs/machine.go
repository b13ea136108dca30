package procfs

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// CPUs lists those that can run a thread, now or once they come online. The list of those that are online
// is no guide: lxcfs shows a container a false one. Empty sockets are left out if they are
// the majority, as in a virtual machine that has room for 128.
func CPUs() ([]int, error) {
	possible, err := cpuList("possible")
	if err != nil {
		return cpusInStat() // a container may have no /sys
	}
	if present := PresentCPUs(); len(present) > 0 && 2*len(present) < len(possible) {
		return present, nil
	}
	return possible, nil
}

// PresentCPUs lists those that are plugged in, or none if that is not known.
func PresentCPUs() []int {
	cpus, _ := cpuList("present")
	return cpus
}

// IsOffline reports whether a CPU is known to be. If it is coming online, that is awaited.
func IsOffline(cpu int) bool {
	text, _ := os.ReadFile("/sys/devices/system/cpu/cpu" + strconv.Itoa(cpu) + "/online")
	return strings.HasPrefix(string(text), "0")
}

func cpuList(name string) ([]int, error) {
	text, err := os.ReadFile("/sys/devices/system/cpu/" + name)
	if err != nil {
		return nil, err
	}
	var cpus []int
	for span := range strings.SplitSeq(strings.TrimSpace(string(text)), ",") {
		var first, last int
		n, _ := fmt.Sscanf(span, "%d-%d", &first, &last)
		if n == 0 {
			return nil, fmt.Errorf("cannot read the list of %s CPUs, %q", name, text)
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

// MachineTicks returns the hundredths of a second since the boot in which any CPU worked, and in which a hypervisor kept one from it.
func MachineTicks() (busy, stolen uint64) {
	text, _ := os.ReadFile("/proc/stat")
	var user, nice, system, idle, waiting, interrupts, softInterrupts uint64
	_, _ = fmt.Sscan(strings.TrimPrefix(string(text), "cpu"), &user, &nice, &system, &idle, &waiting, &interrupts, &softInterrupts, &stolen)
	return user + nice + system + interrupts + softInterrupts, stolen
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
