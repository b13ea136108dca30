package minidump

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/linux/procfs"
	"github.com/skink-profiler/skink/internal/source/dump"
)

// Numbers from 0x8000 on are Breakpad's, for both processors and platforms.
const firstOfBreakpad = 0x8000

var (
	processors      = map[uint16]arch.Arch{0: arch.I386, 5: arch.ARM, 9: arch.AMD64, 10: arch.I386, 12: arch.ARM64, 0x8003: arch.ARM64}
	otherProcessors = map[uint16]string{
		1: "MIPS", 2: "Alpha", 3: "PowerPC", 4: "SuperH", 6: "Itanium", 7: "Alpha",
		0x8001: "SPARC", 0x8002: "PowerPC", 0x8004: "MIPS", 0x8005: "RISC-V", 0x8006: "RISC-V",
	}
	platforms = map[uint32]dump.System{
		0x8101: {Family: arch.Apple, Release: "macOS"},
		0x8102: {Family: arch.Apple, Release: "iOS"},
		0x8201: {Family: arch.Linux, Release: "Linux"},
		0x8203: {Family: arch.Linux, Release: "Android"},
	}
)

func (r *reader) readSystem() error {
	c := r.stream("system information", systemInfo)
	processor := c.U16()
	c.Skip(6) // the processor's model and count, and the edition of Windows
	major, minor, build, platform := c.U32(), c.U32(), c.U32(), c.U32()
	if c.Err() != nil {
		return errors.New("it does not say what system and processor it is from")
	}
	if r.dump.Arch = processors[processor]; r.dump.Arch == arch.Unknown {
		name := cmp.Or(otherProcessors[processor], fmt.Sprintf("an unknown processor (%#x)", processor))
		return fmt.Errorf("it is from %s; skink reads minidumps of x86-64, x86, arm64 and ARM", name)
	}
	system, known := platforms[platform]
	if platform < firstOfBreakpad {
		system, known = dump.System{Family: arch.Windows, Release: "Windows"}, true
	}
	if !known {
		return fmt.Errorf("it is from an unknown system (%#x); skink reads minidumps of Windows, macOS, iOS, Linux and Android", platform)
	}
	// Breakpad leaves the version of Linux at zero, and lldb leaves any version unset.
	const maxVersion = 1000
	if major > 0 && major < maxVersion && minor < maxVersion {
		system.Release += fmt.Sprintf(" %d.%d.%d", major, minor, build)
	}
	r.dump.System = system
	return nil
}

// readProcess needs the modules.
func (r *reader) readProcess() {
	const hasProcessID = 1
	misc := r.stream("miscellaneous information", miscInfo)
	misc.Skip(4) // its size
	if misc.U32()&hasProcessID != 0 {
		r.dump.PID = int(misc.U32())
	} else {
		r.dump.PID = int(procfs.Status(r.bytes(r.streams[linuxStatus])).Number("Tgid", 10))
	}
	r.dump.Command = strings.TrimSpace(strings.ReplaceAll(string(r.bytes(r.streams[linuxCommand])), "\x00", " "))
	for _, m := range r.dump.Modules {
		if m.IsProgram {
			r.dump.Command = cmp.Or(r.dump.Command, m.Path)
		}
	}
}

// addressBits returns the smallest address space of arm64 that holds the process. Android's has 39 bits.
func (r *reader) addressBits() int {
	if r.dump.Arch != arch.ARM64 || len(r.dump.Code) == 0 {
		return 0
	}
	for _, bits := range []int{39, 42, 47} {
		if (r.dump.Code[len(r.dump.Code)-1].End-1)>>bits == 0 {
			return bits
		}
	}
	return 0
}
