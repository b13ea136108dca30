package framedata_test

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/internal/unwind/framedata"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
)

const (
	searches = "$T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + ="
	followed = "$T0 $ebp = $eip $T0 4 + ^ = $ebp $T0 ^ = $esp $T0 8 + ="
)

func textOf(bytes []byte) insn.Text {
	return insn.Text{Arch: arch.I386, BytesAt: func(a addr.File) []byte { return bytes[min(a, addr.File(len(bytes))):] }}
}

// echo is memory in which each word tells its address.
type echo struct{}

func (echo) Uint(a addr.Runtime, _ int) (uint64, bool) { return uint64(a) + 1e6, true }

var names = []string{3: "$ebx", "$esp", "$ebp", "$esi", "$edi", "$eip"}

// evaluate runs a program on numbers, as a debugger does.
func evaluate(r framedata.Record, variables map[string]uint64) {
	variables[".raSearch"] = variables["$esp"] + uint64(r.Locals+r.SavedRegs)
	var stack []string
	pop := func() uint64 {
		token := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if n, err := strconv.ParseUint(token, 10, 64); err == nil {
			return n
		}
		return variables[token]
	}
	for token := range strings.FieldsSeq(r.Program) {
		switch token {
		case "=":
			variables[stack[0]], stack = pop(), nil
			continue
		case "^":
			token = fmt.Sprint(pop() + 1e6)
		case "+", "-", "@":
			y, x := pop(), pop()
			token = fmt.Sprint(map[string]uint64{"+": x + y, "-": x - y, "@": x &^ (y - 1)}[token])
		}
		stack = append(stack, token)
	}
}

func TestAgreesWithLLVM(t *testing.T) {
	pdb := foreign.Build(t, foreign.WindowsX86).Debug
	var want []framedata.Record
	line := regexp.MustCompile(`(?m)^([0-9A-F]{8} \|[ \d|]+)\|[a-z |]+\| (\$.*)$`)
	for _, m := range line.FindAllStringSubmatch(testenv.Output(t, "llvm-pdbutil", "dump", "--fpo", pdb), -1) {
		r := framedata.Record{Kind: framedata.FrameData, Program: strings.TrimSpace(m[2])}
		if _, err := fmt.Sscanf(m[1], "%x | %d | %d | %d | %d | %d | %d", &r.Start, &r.Size, &r.Locals, &r.Params, &r.MaxStack, &r.Prologue, &r.SavedRegs); err != nil {
			t.Fatal(m[0], err)
		}
		want = append(want, r)
	}
	if len(want) < 200 {
		t.Fatalf("llvm-pdbutil lists only %d records", len(want))
	}
	for name, table := range map[string]*framedata.Table{"PDB": open(t, pdb).Unwind().FrameData(), "symbol file": dumped(t, pdb).Unwind().FrameData()} {
		count := 0
		for r := range table.Records() {
			got := *r
			got.Program = strings.TrimSpace(got.Program)
			if count++; !slices.Contains(want, got) {
				t.Errorf("%s: llvm-pdbutil lacks %+v", name, got)
			}
		}
		if count != len(want) {
			t.Errorf("%s: %d records, want %d", name, count, len(want))
		}
		for i, r := range want {
			if i+1 == len(want) || want[i+1].Start > r.Start {
				compareWithProgram(t, table, r)
			}
		}
	}
	t.Logf("%d records", len(want))
}

func compareWithProgram(t *testing.T, table *framedata.Table, r framedata.Record) {
	t.Helper()
	var regs arch.Regs
	variables := map[string]uint64{"$ebx": 3, "$esp": 0x1000, "$ebp": 0x2004, "$esi": 6, "$edi": 7}
	for reg, name := range names[:8] {
		regs.Set(arch.Reg(reg), variables[name])
	}
	evaluate(r, variables)
	var row rule.Row
	if err := table.Row(rule.Place{Addr: addr.File(r.Start)}, &row); err != nil || row.Apply(arch.I386, &regs, echo{}) != nil {
		t.Fatalf("%+v: %v, %s", r, err, row.Text(arch.I386))
	}
	regs.Set(8, uint64(regs.PC))
	for reg, name := range names {
		if got, _ := regs.Get(arch.Reg(reg)); got != variables[name] {
			t.Errorf("%+v: %s is %d, want %d", r, name, got, variables[name])
		}
	}
}

// These forms come only from Microsoft's compiler and assembler.
func TestMicrosoftsRecords(t *testing.T) {
	for record, want := range map[string]string{
		"4 10 40 0 0 0 4 10 0 1 " + followed + "  $23 $T0 20 - ^ =":                                                                       "cfa=fp+8 ra=[cfa-4] fp=[cfa-8] esi=[cfa-28]",
		"4 10 40 0 0 0 4 10 0 1 " + searches + "  $20 $T0 20 - ^ =":                                                                       "cfa=sp+24 ra=[cfa-4] ebx=[cfa-24]",
		"4 10 40 0 0 0 0 0 0 1 $T0 .raSearch =$eip $T0 ^ =$esp $T0 4 + =":                                                                 "cfa=sp+4 ra=[cfa-4]",
		"4 10 40 0 0 4 8 4 0 1 " + followed + " $L $T0 .cbSavedRegs - = $P $T0 8 + .cbParams + =":                                         "cfa=fp+8 ra=[cfa-4] fp=[cfa-8]",
		"4 10 40 0 0 4 10 4 0 1 $T2 $esp .cbLocals + .cbSavedRegs + = $T0 .raSearchStart = $eip $T0 ^ = $esp $T0 4 + = $ebp $T2 12 - ^ =": "cfa=sp+24 ra=[cfa-4] fp=[cfa-16]",
		"4 10 40 0 0 0 4 8 0 1 $T1 .raSearch = $T0 $T1 4 - 8 @ = $ebp $T1 4 - ^ = $eip $T1 ^ = $esp $T1 4 + =":                            "cfa=fp+8 ra=[cfa-4] fp=[cfa-8]",
		"4 10 40 0 0 0 4 8 0 1 $T0 $ebp = $T1 $ebx = $eip $T1 4 + ^ = $ebx $T1 ^ = $esp $T1 8 + = $ebp $ebp ^ =":                          "cfa=ebx+8 ra=[cfa-4] ebx=[cfa-8] fp=[expr(7500)]",
		"0 10 40 0 0 8 0 c 0 0 0":  "cfa=sp+16 ra=[cfa-4]",
		"0 10 40 0 0 8 10 c 0 0 1": "cfa=sp+32 ra=[cfa-4] fp=[cfa-24]",
		"0 10 40 0 0 8 4 c 0 1 1":  "cfa=sp+20 ra=[cfa-4] fp=[cfa-20]",
		"3 10 40 0 0 8 4 c 0 0 1":  "cfa=fp+8 ra=[cfa-4] fp=[cfa-8]",
		"0 10 40 0 0 0 0 8 0 0 0\nSTACK WIN 4 0 80 0 0 0 0 0 0 1 " + searches:                                                                  "cfa=sp+4 ra=[cfa-4]",
		"4 18 4 0 0 0 8 0 0 1 " + searches + "\nSTACK WIN 4 14 30 0 0 0 4 0 0 1 " + searches + "\nSTACK WIN 4 10 40 0 0 0 0 0 0 1 " + searches: "cfa=sp+8 ra=[cfa-4]",
		"4 10 40 0 0 0 0 0 0 1 $eip +":            "leads to no caller",
		"4 10 40 0 0 0 0 0 0 1 $esp $esp 4 + =":   "leads to no caller",
		"4 10 40 0 0 0 0 0 0 1 $eip $T9 ^ = $x =": "leads to no caller",
	} {
		rules := fromText(t, "MODULE windows x86 0 a.pdb\r\nSTACK WIN "+record+"\r\n").Unwind().Describe(0x20)
		if len(rules) != 1 || rules[0].Rule != want && (rules[0].Err == nil || !strings.Contains(rules[0].Err.Error(), want)) {
			t.Errorf("STACK WIN %s: %v, want %s", record, rules, want)
		}
	}
}

func TestReadsFPOStream(t *testing.T) {
	const usesEBP, trap = 1 << 12, 1 << 14
	var stream []byte
	for _, n := range []uint32{0x1000, 0x40, 3, 2 | (5|2<<8|usesEBP)<<16, 0x2000, 1, 0, trap << 16} {
		stream = binary.LittleEndian.AppendUint32(stream, n)
	}
	got, err := framedata.FromPDB(nil, append(stream, 0), nil)
	want := []framedata.Record{{Start: 0x1000, Size: 0x40, Locals: 12, Params: 8, Prologue: 5, SavedRegs: 8, UsesEBP: true}}
	if !slices.Equal(got, want) || err == nil {
		t.Errorf("got %+v, %v; want %+v and an error for the cut record", got, err, want)
	}
}

// Microsoft's compiler makes room for the locals first, so that stale words lie just below the return address.
func TestSearchWithoutCode(t *testing.T) {
	const callee, middle, caller, other, stackAt = 0x1010, 0x1120, 0x1220, 0x1320, 0x8000
	m := fromText(t, `MODULE windows x86 0 a.pdb
STACK WIN 4 1000 100 0 0 8 0 0 0 1 `+searches+`
STACK WIN 4 1100 100 3 0 0 0 c 0 1 `+searches+`
STACK WIN 4 1200 100 0 0 0 0 100 0 1 `+searches+`
STACK WIN 4 1300 100 0 0 0 0 0 0 1 `+searches)
	for _, tc := range []struct {
		name  string
		above []uint32 // the callee's return address: arguments, three locals, and the rest
		found bool
	}{
		{"declared arguments", []uint32{1, 2, 0, 0, 0, caller}, true},
		{"a stale address where none were pushed", []uint32{1, 2, other, other, other, caller}, true},
		{"arguments of an earlier call", []uint32{1, 2, 3, 4, 0, 0, 0, caller, 0, 0, 0}, true},
		{"those and a function pointer", []uint32{1, 2, 3, 4, 0, 0, 0x1300, caller, 0, 0, 0}, true},
		{"those and a stale address", []uint32{1, 2, 3, 4, 0, 0, other, caller, 0, 0, 0}, false},
	} {
		mem := unwind.Memory{Start: stackAt}
		mem.Stack, _ = binary.Append(nil, binary.LittleEndian, append([]uint32{middle}, tc.above...))
		regs := arch.Regs{PC: callee}
		regs.Set(arch.I386.SP(), stackAt)
		frames, end := unwind.NewWalker().Walk(space{{Start: 0x1000, End: 0x1400, Module: m.Unwind()}}, arch.I386, &regs, &mem, nil)
		var got []addr.Runtime
		for _, f := range frames {
			got = append(got, f.PC)
		}
		want := []addr.Runtime{callee, middle}
		if tc.found {
			want = append(want, caller)
		}
		if !slices.Equal(got, want) || end == unwind.Whole {
			t.Errorf("%s: %v (%v), want %v", tc.name, got, end, want)
		}
	}
}

func TestCodeFillsInMicrosoftsRecords(t *testing.T) {
	type step struct{ bytes, rule string }
	for _, tc := range []struct {
		record framedata.Record
		steps  []step
	}{
		{framedata.Record{Kind: framedata.FrameData, Prologue: 5, Program: followed}, []step{
			{"\x8b\xff", "cfa=sp+4 ra=[cfa-4]"},             // mov edi, edi
			{"\x55", "cfa=sp+4 ra=[cfa-4]"},                 // push ebp
			{"\x8b\xec", "cfa=sp+8 ra=[cfa-4]"},             // mov ebp, esp
			{"\xff\xd0", "cfa=fp+8 ra=[cfa-4] fp=[cfa-8]"},  // call eax
			{"\x5d", "cfa=fp+8 ra=[cfa-4] fp=[cfa-8]"},      // pop ebp
			{"\xe9\x00\x10\x00\x00", "cfa=sp+4 ra=[cfa-4]"}, // jmp elsewhere
		}},
		{framedata.Record{Kind: framedata.FPO, Prologue: 5, Locals: 8, SavedRegs: 8, UsesEBP: true}, []step{
			{"\x83\xec\x08", "cfa=sp+4 ra=[cfa-4]"},          // sub esp, 8
			{"\x55\x56\x33\xed", "cfa=sp+12 ra=[cfa-4]"},     // push ebp; push esi; xor ebp, ebp
			{"\x50\x50", "cfa=sp+20 ra=[cfa-4] fp=[cfa-16]"}, // push eax, twice
			{"\xff\xd0", "cfa=sp+28 ra=[cfa-4] fp=[cfa-16]"}, // call eax, which pops one
			{"\x59", "cfa=sp+24 ra=[cfa-4] fp=[cfa-16]"},     // pop ecx
			{"\x5e\x5d", "cfa=sp+20 ra=[cfa-4] fp=[cfa-16]"}, // pop esi; pop ebp
			{"\x83\xc4\x08", "cfa=sp+12 ra=[cfa-4]"},         // add esp, 8
			{"\xc2\x04\x00", "cfa=sp+4 ra=[cfa-4]"},          // ret 4
		}},
	} {
		var bytes []byte
		for _, s := range tc.steps {
			bytes = append(bytes, s.bytes...)
		}
		tc.record.Size = uint32(len(bytes))
		table, at := framedata.New([]framedata.Record{tc.record}, nil, 0, textOf(bytes)), rule.Place{}
		for _, s := range tc.steps {
			var f framedata.Frame
			if err := table.Frame(at, &f); err != nil || f.Row.Text(arch.I386) != s.rule || f.FromSP() && f.Least != f.Most {
				t.Errorf("before % x: %s within %d to %d (%v), want exactly %s", s.bytes, f.Row.Text(arch.I386), f.Least, f.Most, err, s.rule)
			}
			at.Addr += addr.File(len(s.bytes))
		}
	}
}

func FuzzTable(f *testing.F) {
	record, _ := binary.Append(nil, binary.LittleEndian, []uint32{0, 20, 8, 4, 0, 0, 3 | 4<<16, 0})
	f.Add(record, record[:16], searches+" $T1 $ebp 8 @ = $ebx $T1 2 * ^ =", []byte("\x55\x83\xec\x08\x50\xe8\x05\x00\x00\x00\x83\xc4\x0c\x5d\xc3\xc2\x04\x00"), uint8(5))
	f.Fuzz(func(t *testing.T, frameData, fpo []byte, program string, bytes []byte, a uint8) {
		records, err := framedata.FromPDB(frameData, fpo, func(uint32) string { return program })
		table := framedata.New(records, err, 0, textOf(bytes))
		_, _ = table.Coverage()
		start, size, covered := table.FunctionAt(addr.File(a))
		if covered && uint64(addr.File(a)-start) >= size {
			t.Errorf("%#x is not in the function at %v", a, start)
		}
		for _, inCall := range []bool{false, true} {
			var frame framedata.Frame
			if table.Frame(rule.Place{Addr: addr.File(a), InCall: inCall}, &frame) != nil {
				continue
			}
			if !covered || frame.FromSP() && (frame.Least < 0 || frame.Most < frame.Least || frame.Most-frame.Least > 1<<16) {
				t.Errorf("covered: %v, to be searched from %d to %d", covered, frame.Least, frame.Most)
			}
			var regs arch.Regs
			regs.Set(arch.I386.SP(), 1000)
			_ = frame.Row.Apply(arch.I386, &regs, echo{})
		}
	})
}
