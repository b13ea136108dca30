package procfs

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// Mapping is a line of /proc/PID/maps.
type Mapping struct {
	Start, End                     addr.Runtime
	Offset                         addr.Offset
	Readable, Writable, Executable bool
	Device, Inode                  uint64
	Path                           string
}

// Maps returns the mappings that a thread sees, in order of address. A main
// thread that has exited sees none, even while other threads run.
func Maps(tid int) ([]Mapping, error) {
	text, err := os.ReadFile(Path(tid, "maps"))
	if err != nil {
		return nil, err
	}
	return ParseMaps(string(text)), nil
}

// ParseMaps reads the text of a maps file, and skips lines that are not mappings.
func ParseMaps(text string) []Mapping {
	var mappings []Mapping
	for line := range strings.Lines(text) {
		if m, ok := parseMapping(strings.TrimSuffix(line, "\n")); ok {
			mappings = append(mappings, m)
		}
	}
	return mappings
}

// parseMapping reads "start-end perms offset major:minor inode path".
func parseMapping(line string) (Mapping, bool) {
	ok := true
	field := func(separator string) (text string) {
		text, line, _ = strings.Cut(line, separator)
		return text
	}
	number := func(separator string, base int) uint64 {
		n, err := strconv.ParseUint(field(separator), base, 64)
		ok = ok && err == nil
		return n
	}
	m := Mapping{Start: addr.Runtime(number("-", 16)), End: addr.Runtime(number(" ", 16))}
	perms := field(" ")
	m.Readable, m.Writable, m.Executable = strings.Contains(perms, "r"), strings.Contains(perms, "w"), strings.Contains(perms, "x")
	m.Offset = addr.Offset(number(" ", 16))
	m.Device = Device(uint32(number(":", 16)), uint32(number(" ", 16)))
	m.Inode = number(" ", 10)
	m.Path = strings.ReplaceAll(strings.TrimLeft(line, " "), `\012`, "\n")
	return m, ok && m.Start < m.End
}

// Device packs a device's numbers.
func Device(major, minor uint32) uint64 { return uint64(major)<<32 | uint64(minor) }

// Code is a process's executable mappings.
type Code struct {
	SeenBy   Task
	Mappings []Mapping
}

// ReadCode asks the first thread that has not exited.
func ReadCode(pid int) Code {
	tids, _ := Threads(pid)
	for _, tid := range tids {
		if mappings, _ := Maps(tid); len(mappings) > 0 {
			return Code{Task{pid, tid}, slices.DeleteFunc(mappings, func(m Mapping) bool { return !m.Executable })}
		}
	}
	return Code{}
}
