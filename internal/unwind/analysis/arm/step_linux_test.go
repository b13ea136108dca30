package arm_test

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"testing"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/steptest"
	"github.com/skink-profiler/skink/test/testenv"
)

const (
	awkward = "../../testdata/awkward.c"
	shapes  = "testdata/shapes.c"
)

// Debian's libc has no tables for most of its code, and no debug file is looked for.
func TestEveryInstruction(t *testing.T) {
	testenv.Slow(t)
	for _, tc := range []struct {
		line, source string
		uses         unwind.Method
	}{
		{"gcc -mthumb -O2 -funwind-tables", awkward, unwind.EHABI},
		{"gcc -marm -O2 -funwind-tables -static", awkward, unwind.EHABI},
		{"clang -mthumb -O2 -funwind-tables -fuse-ld=lld -static", awkward, unwind.EHABI},
		{"clang -marm -O2 -g -funwind-tables -static", awkward, unwind.DebugFrame},
		{"gcc -marm -Os -g", shapes, unwind.DebugFrame},
		{"clang -marm -O2 -funwind-tables -fomit-frame-pointer", shapes, unwind.EHABI},
	} {
		t.Run(tc.line, func(t *testing.T) {
			t.Parallel()
			result := step(t, compile(t, tc.line+" -pthread", tc.source))
			for _, d := range result.Differences {
				if d.False() || !followsConditionalPop(t, d.Want[0]) {
					t.Error(d)
				}
			}
			if result.Methods[tc.uses] == 0 || result.Methods[unwind.CodeAnalysis] == 0 {
				t.Errorf("frames by method: %v; want some by %v and by code analysis", result.Methods, tc.uses)
			}
		})
	}
}

// The programs are static, so that the C library loses its tables too.
func TestEveryInstructionWithoutTables(t *testing.T) {
	testenv.Slow(t)
	for line, source := range map[string]string{
		"gcc -mthumb -O2":                        awkward,
		"gcc -marm -O2":                          shapes,
		"clang -marm -O2 -fomit-frame-pointer":   awkward,
		"clang -mthumb -O2 -fomit-frame-pointer": shapes,
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			path := compile(t, line+" -pthread -static -s -funwind-tables", source)
			hideTables(t, path)
			result := step(t, path)
			for _, d := range result.Differences {
				if d.False() {
					t.Error(d)
				} else {
					t.Log(d)
				}
			}
			if result.Whole < result.Steps*98/100 || result.Methods[unwind.EHABI]+result.Methods[unwind.EHFrame] > 0 {
				t.Errorf("%d of %d stacks are whole, by %v; want 98%%, with no table", result.Whole, result.Steps, result.Methods)
			}
		})
	}
}

// followsConditionalPop finds the place in memcpy at which only the flags tell whether a register has been popped.
func followsConditionalPop(t *testing.T, at steptest.Place) bool {
	file, _ := open(t, at.Path)
	const popR8IfCarryClear = 0x349d8004
	return binary.LittleEndian.Uint32(file.BytesAt(at.Addr-4)) == popR8IfCarryClear
}

func step(t *testing.T, path string) *steptest.Result {
	t.Helper()
	program := steptest.Emulate(t, arch.ARM, path)
	if err := program.SkipLoader(); err != nil {
		t.Fatal(err)
	}
	result, err := steptest.Run(arch.ARM, program)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d of %d steps whole, at %d instructions; frames by method: %v", result.Whole, result.Steps, len(result.Visited), result.Methods)
	return result
}

// hideTables empties the index's program header, and drops the section headers.
func hideTables(t *testing.T, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	le := binary.LittleEndian
	for i := range uint32(le.Uint16(data[0x2c:])) {
		header := data[le.Uint32(data[0x1c:])+32*i:]
		if kind := elf.ProgType(le.Uint32(header)); kind == elf.PT_ARM_EXIDX || kind == elf.PT_GNU_EH_FRAME {
			clear(header[:32])
		}
	}
	clear(data[0x20:0x24]) // e_shoff
	clear(data[0x30:0x34]) // e_shnum and e_shstrndx
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
}
