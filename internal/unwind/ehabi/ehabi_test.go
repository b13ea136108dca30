package ehabi_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind/ehabi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/testenv"
)

const gcc = "arm-linux-gnueabihf-gcc"

// echo is memory in which each word holds its own address, changed so that it tells where it was read.
type echo struct{}

func (echo) Uint(a addr.Runtime, _ int) (uint64, bool) { return uint64(word(uint32(a))), true }

func word(a uint32) uint32 { return a + 0x100000 }

func startRegisters() (regs [16]uint32) {
	for i := range regs {
		regs[i] = 0x10000000 + uint32(i)<<24
	}
	regs[13] = 0x8000000 // below the others, as frame pointers expect
	return regs
}

var (
	moves      = regexp.MustCompile(`vsp = vsp ([+-]) (\d+)`)
	sets       = regexp.MustCompile(`vsp = r(\d+)`)
	pops       = regexp.MustCompile(`pop \{(.*)\}`)
	numbers    = regexp.MustCompile(`\d+`)
	withFiller = regexp.MustCompile(`^  0xb[389a-f] `)
)

func number(s string) uint32 {
	n, _ := strconv.ParseUint(s, 0, 32)
	return uint32(n)
}

// follow does what readelf says that an entry's opcodes do.
func follow(entry string) [16]uint32 {
	regs := startRegisters()
	vsp, returns := regs[13], 14
	for line := range strings.Lines(entry) {
		if m := moves.FindStringSubmatch(line); m != nil && m[1] == "+" {
			vsp += number(m[2])
		} else if m != nil {
			vsp -= number(m[2])
		} else if m := sets.FindStringSubmatch(line); m != nil {
			vsp = regs[number(m[1])]
		} else if m := pops.FindStringSubmatch(line); m != nil {
			list := numbers.FindAllString(m[1], -1)
			switch {
			case m[1] == "ra_auth_code":
				vsp += 4
			case m[1][0] == 'r':
				for _, reg := range list {
					regs[number(reg)], vsp = word(vsp), vsp+4
				}
				if strings.Contains(m[1], "r13") {
					vsp = regs[13]
				}
				if strings.Contains(m[1], "r15") {
					returns = 15
				}
			case strings.HasPrefix(m[1], "wCGR"):
				vsp += 4 * uint32(len(list))
			default:
				if vsp += 8 * (number(list[len(list)-1]) - number(list[0]) + 1); withFiller.MatchString(line) {
					vsp += 4
				}
			}
		}
	}
	regs[13], regs[15] = vsp, regs[returns]
	return regs
}

// compareWithReadelf returns how many entries it compared.
func compareWithReadelf(t *testing.T, path string) (compared int) {
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	index := ehabi.Index{CodeEnd: file.CodeEnd()}
	index.Addr, index.Size = file.ARMIndex()
	table := ehabi.New(index, file.BytesAt)
	if _, err := table.Coverage(); err != nil {
		t.Error(err)
	}
	for _, entry := range strings.Split(testenv.Output(t, "readelf", "-u", path), "\n0x")[1:] {
		at := addr.File(number("0x" + entry[:strings.IndexAny(entry, " :")]))
		var row rule.Row
		err := table.Row(rule.Place{Addr: at}, &row)
		if strings.Contains(entry, "cantunwind") || strings.Contains(entry, "Refuse") {
			if !errors.Is(err, rule.ErrNotCovered) {
				t.Errorf("got %v; want no rule for 0x%s", err, entry)
			}
			continue
		}
		if err == nil && !strings.Contains(entry, "\n  0x") {
			continue // readelf could not name the personality routine
		}
		var regs arch.Regs
		for reg, v := range startRegisters() {
			regs.Set(arch.Reg(reg), uint64(v))
		}
		if err == nil {
			err = row.Apply(arch.ARM, &regs, echo{})
		}
		want := follow(entry)
		same := err == nil && uint32(regs.PC) == want[15]
		for _, reg := range []arch.Reg{4, 5, 6, 7, 8, 9, 10, 11, 13} {
			v, ok := regs.Get(reg)
			same = same && ok && uint32(v) == want[reg]
		}
		if compared++; !same {
			t.Errorf("got %s (%v) for 0x%s", row.Text(arch.ARM), err, entry)
		}
	}
	return compared
}

func TestLibrariesMatchReadelf(t *testing.T) {
	compared := 0
	for _, name := range []string{"libc.so.6", "libasan.so", "libstdc++.so.6"} {
		compared += compareWithReadelf(t, strings.TrimSpace(testenv.Output(t, gcc, "-print-file-name="+name)))
	}
	if t.Logf("%d entries", compared); compared < 2000 {
		t.Errorf("compared %d entries; want thousands", compared)
	}
}

func TestEveryOpcodeMatchesReadelf(t *testing.T) {
	programs := []string{
		"0x80,0x00", "0x84,0x81", "0x88,0x11", "0x8f,0xff", "0x84,0x08,0x97,0x01", "0x82,0x80,0x01,0x84,0x00",
		"0xb1,0x0b", "0xb2,0x05", "0xb2,0x81,0x03", "0xb3,0x23", "0xb4", "0xb5", "0xc6,0x12", "0xc7,0x0d", "0xc8,0x13", "0xc9,0x87",
	}
	for op := range 0xd8 {
		switch {
		case op >= 0x40 && op < 0x80:
			programs = append(programs, fmt.Sprintf("0x3f,%#x", op))
		case op < 0x40, op >= 0x90 && op < 0xb1 && op != 0x9d && op != 0x9f, op >= 0xb8 && op < 0xc6, op >= 0xd0:
			programs = append(programs, fmt.Sprintf("%#x", op))
		}
	}
	source := ".globl _start, __gcc_personality_v0\n.type __gcc_personality_v0, %function\n" +
		"_start: __aeabi_unwind_cpp_pr0: __aeabi_unwind_cpp_pr1: __aeabi_unwind_cpp_pr2: nop\n__gcc_personality_v0: bx lr\n"
	models := []string{"", ".personalityindex 1", ".personalityindex 2", ".personality __gcc_personality_v0"}
	for _, model := range models {
		for _, ops := range programs {
			source += fmt.Sprintf(".fnstart\n%s\n.unwind_raw 0, %s\nnop\n.fnend\n", model, ops)
		}
	}
	input := filepath.Join(t.TempDir(), "opcodes.s")
	if err := os.WriteFile(input, []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	path := testenv.Compile(t, "opcodes", gcc, "-nostdlib", "-static", "-Wl,--no-merge-exidx-entries", input)
	if got, want := compareWithReadelf(t, path), len(models)*(len(programs)-1); got != want {
		t.Errorf("compared %d entries; want %d", got, want)
	}
}

// tableOf reads an image that starts with an index of one entry, for the code at 0.
func tableOf(image []byte) *ehabi.Table {
	return ehabi.New(ehabi.Index{Size: 8, CodeEnd: 8}, func(a addr.File) []byte { return image[min(a, addr.File(len(image))):] })
}

func imageOf(words ...uint32) []byte {
	image := make([]byte, 4)
	for _, w := range words {
		image = binary.LittleEndian.AppendUint32(image, w)
	}
	return image
}

func TestBadEntries(t *testing.T) {
	for want, words := range map[string][]uint32{
		"opcode 0x9d is reserved":      {0x809db0b0},
		"opcode 0xb1 0x10 is reserved": {0x80b110b0},
		"unknown compact model":        {0x83b0b0b0},
		"opcodes+":                     {0x80000084},
		".ARM.extab+":                  {4, 0x8102b0b0, 0xb0b0b0b0},
		"the frame is larger":          {4, 0x8101b2ff, 0xffffff7f},
	} {
		table := tableOf(imageOf(words...))
		if err := table.Row(rule.Place{}, new(rule.Row)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%#x: got %v; want %q", words, err, want)
		}
		if _, err := table.Coverage(); err == nil {
			t.Errorf("%#x: the table is not called damaged", words)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add(imageOf(0x80a8b0b0))
	f.Add(imageOf(4, 0x8101978f, 0xffb281b0))
	f.Fuzz(func(t *testing.T, image []byte) {
		table := tableOf(image)
		var row rule.Row
		err := table.Row(rule.Place{}, &row)
		if coverage, _ := table.Coverage(); err == nil && coverage.Entries != 1 {
			t.Errorf("a rule comes from a table of %d entries", coverage.Entries)
		}
		if err == nil {
			_ = row.Apply(arch.ARM, new(arch.Regs), echo{})
		}
	})
}
