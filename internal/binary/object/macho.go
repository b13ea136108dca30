package object

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// The names in these files are those of Apple's <mach-o/loader.h>.
const (
	machoMagic64 = "\xcf\xfa\xed\xfe"

	mhObject = 0x1
	mhDSYM   = 0xa

	lcRequired        = 0x80000000
	lcSymtab          = 0x2
	lcUnixThread      = 0x5
	lcDysymtab        = 0xb
	lcSegment64       = 0x19
	lcUUID            = 0x1b
	lcDyldInfo        = 0x22
	lcFunctionStarts  = 0x26
	lcMain            = 0x28
	lcOptimizerHints  = 0x2e
	lcDyldExportsTrie = 0x33
	lcChainedFixups   = 0x34
)

// machoFile keeps the load commands that the neutral File has no place for.
type machoFile struct {
	*File
	cpu      machoCPU
	fileType uint32
	uuid     []byte
	headers  []machoSection // parallel to File.Sections

	nlists, names, indirect []byte
	firstLocal, localCount  uint32
	hasDysymtab             bool
	trie, starts            []byte
	fixups, hints           []byte

	functionStarts func() []addr.Rel
	exported       func() *machoExports
}

// machoCPU is a header's cputype and cpusubtype.
type machoCPU struct{ kind, variant uint32 }

const (
	cpuX86     = 7
	cpuARM     = 12
	cpuPowerPC = 18
	cpu64      = 0x1000000
	cpu64of32  = 0x2000000
)

func (c machoCPU) arch() arch.Arch {
	switch c.kind {
	case cpuX86 | cpu64:
		return arch.AMD64
	case cpuARM | cpu64:
		return arch.ARM64
	}
	return arch.Unknown
}

// String spells the processor as lipo does.
func (c machoCPU) String() string {
	const capabilities = 0xff000000
	switch (machoCPU{c.kind, c.variant &^ capabilities}) {
	case machoCPU{cpuX86 | cpu64, 8}:
		return "x86_64h"
	case machoCPU{cpuARM | cpu64, 2}:
		return "arm64e"
	}
	if name, ok := cpuNames[c.kind]; ok {
		return name
	}
	return fmt.Sprintf("processor %#x", c.kind)
}

var cpuNames = map[uint32]string{
	cpuX86: "i386", cpuX86 | cpu64: "x86_64", cpuPowerPC: "ppc", cpuPowerPC | cpu64: "ppc64",
	cpuARM: "arm", cpuARM | cpu64: "arm64", cpuARM | cpu64of32: "arm64_32",
}

// isMachO knows the 32-bit and big-endian kinds too, so as to say why they are refused.
func isMachO(data []byte) bool {
	switch string(data[:min(len(data), 4)]) {
	case machoMagic64, "\xce\xfa\xed\xfe", "\xfe\xed\xfa\xce", "\xfe\xed\xfa\xcf":
		return true
	}
	return false
}

func parseMachO(f *File) error {
	c := cursor.New("Mach-O header", f.data)
	magic := string(c.Bytes(4))
	m := &machoFile{File: f, cpu: machoCPU{c.U32(), c.U32()}, fileType: c.U32()}
	count, size := c.U32(), c.U32()
	c.Skip(8) // flags, reserved
	f.Arch, f.format = m.cpu.arch(), m
	switch {
	case c.Err() != nil:
		return fmt.Errorf("the file is cut short: %w", c.Err())
	case magic[0] == 0xfe:
		return errors.New("big-endian Mach-O files are not supported")
	case magic != machoMagic64 || f.Arch == arch.Unknown:
		return fmt.Errorf("built for %v; skink reads Mach-O files for x86-64 and arm64", m.cpu)
	}
	if err := m.readCommands(c.Sub(uint64(size)), count); err != nil {
		return fmt.Errorf("the file is cut short or corrupt: %w", err)
	}
	m.functionStarts, m.exported = sync.OnceValue(m.readFunctionStarts), sync.OnceValue(m.readExports)
	return nil
}

func (m *machoFile) readCommands(commands cursor.Cursor, count uint32) error {
	const headerSize = 8
	var mainAt uint64
	for range count {
		kind, size := commands.U32(), uint64(commands.U32())
		if size < headerSize {
			commands.Failf("a load command of %d bytes", size)
		}
		c := commands.Sub(size - headerSize)
		switch kind &^ lcRequired {
		case lcSegment64:
			m.readSegment(&c)
		case lcUUID:
			m.uuid = bytes.Clone(c.Bytes(16))
		case lcSymtab:
			m.nlists, m.names = m.linkEdit(&c, "symbol table", nlistSize), m.linkEdit(&c, "symbol names", 1)
		case lcDysymtab:
			m.hasDysymtab, m.firstLocal, m.localCount = true, c.U32(), c.U32()
			c.Skip(10 * 4) // the other two groups of symbols, and three tables that are long unused
			m.indirect = m.linkEdit(&c, "indirect symbol table", 4)
		case lcDyldInfo:
			c.Skip(8 * 4) // rebasing, and three kinds of binding
			fallthrough
		case lcDyldExportsTrie:
			m.trie = m.linkEdit(&c, "export trie", 1)
		case lcFunctionStarts:
			m.starts = m.linkEdit(&c, "function starts", 1)
		case lcChainedFixups:
			m.fixups = m.linkEdit(&c, "fixups", 1)
		case lcOptimizerHints:
			m.hints = m.linkEdit(&c, "hints for the linker", 1)
		case lcMain:
			mainAt = c.U64()
		case lcUnixThread:
			m.Entry = m.threadPC(c)
		}
		if c.Err() != nil {
			return c.Err()
		}
	}
	if mainAt != 0 {
		m.Entry = m.Base + addr.File(mainAt)
	}
	return nil
}

// linkEdit reads a table's offset and count, and returns as much of it as the file holds.
func (m *machoFile) linkEdit(c *cursor.Cursor, what string, entrySize uint64) []byte {
	offset, size := uint64(c.U32()), uint64(c.U32())*entrySize
	data := m.clip(offset, size)
	if uint64(len(data)) < size && m.Damage == nil {
		m.Damage = fmt.Errorf("the file is cut short or corrupt: it holds %d of the %d bytes of its %s", len(data), size, what)
	}
	return data
}

// threadPC reads the program counter from the first thread's registers, as dyld itself and old programs state it.
func (m *machoFile) threadPC(c cursor.Cursor) addr.File {
	const amd64Flavor, amd64PC, arm64Flavor, arm64PC = 4, 16, 6, 32
	flavor, _ := c.U32(), c.U32()
	switch {
	case m.Arch == arch.AMD64 && flavor == amd64Flavor:
		c.Skip(8 * amd64PC)
	case m.Arch == arch.ARM64 && flavor == arm64Flavor:
		c.Skip(8 * arm64PC)
	default:
		return 0
	}
	return addr.File(c.U64())
}

func (m *machoFile) buildID() []byte { return m.uuid }

func (m *machoFile) id(f *File) ID {
	if len(m.uuid) == 0 { // -no_uuid, and Go before 1.24
		return f.idFromText()
	}
	return IDFromUUID(m.uuid)
}

// IDFromUUID returns the identity of the Mach-O file with those 16 bytes in its LC_UUID.
func IDFromUUID(uuid []byte) ID {
	text := strings.ToUpper(hex.EncodeToString(uuid))
	return ID{Debug: text + "0", Code: text}
}
