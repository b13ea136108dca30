package analysis_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/unwind/analysis"
	"github.com/skink-profiler/skink/internal/unwind/cfi"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/test/testenv"
)

var (
	places = flag.Int("places", 1500, "how many instructions of each binary to compare with its tables")
	others = flag.String("binaries", "", "other binaries to compare, with commas between")
)

// The analyzer sees neither tables nor symbols. The compiler's tables judge it.
func TestAgreesWithCompilers(t *testing.T) {
	ask := func(compiler, flag string) string { return strings.TrimSpace(testenv.Output(t, compiler, flag)) }
	paths := []string{
		ask("gcc", "-print-file-name=libc.so.6"),
		ask("g++", "-print-prog-name=cc1plus"),
		ask("g++", "-print-file-name=libstdc++.so.6"),
		testenv.Tool(t, "ld.lld"),
		ask("i686-linux-gnu-gcc", "-print-file-name=libc.so.6"),
		ask("aarch64-linux-gnu-gcc", "-print-file-name=libc.so.6"),
		ask("aarch64-linux-gnu-gcc", "-print-file-name=libasan.so"),
	}
	if *others != "" {
		paths = strings.Split(*others, ",")
	}
	for _, path := range paths {
		b := open(t, path)
		t.Run(b.file.Arch.String()+" "+path[strings.LastIndex(path, "/")+1:], func(t *testing.T) {
			t.Parallel()
			random, counts := rand.New(rand.NewPCG(1, 2)), map[verdict]int{}
			for range *places {
				at := b.pick(random)
				v, detail := b.judge(at)
				if counts[v]++; v != right && counts[v] <= 12 {
					t.Logf("%s at %v (in a call: %v): %s", v, at.Addr, at.InCall, detail)
				}
			}
			t.Log(counts)
			for _, a := range b.undecoded {
				t.Errorf("cannot decode % x at %v", b.file.BytesAt(a)[:8], a)
			}
			if counts[right] < *places*90/100 || counts[wrongFrame]+counts[wrongRegister] > *places/500 {
				t.Errorf("%v; want 90%% right, and at most 0.2%% wrong", counts)
			}
		})
	}
}

type verdict string

const (
	right         verdict = "right"
	refused       verdict = "refused"
	incomparable  verdict = "incomparable"
	wrongFrame    verdict = "wrong frame"
	wrongRegister verdict = "wrong register"
)

type binary struct {
	file          *object.File
	text          insn.Text
	table         *cfi.Table
	blind, guided analysis.Analyzer // without the table's bounds, and with them
	places        map[addr.File][]rule.Place
	undecoded     []addr.File
}

func open(t testing.TB, path string) *binary {
	t.Helper()
	file, err := object.Open(path)
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	t.Cleanup(func() { file.Close() })
	section := file.Section(".eh_frame")
	data, err := section.Data()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[addr.File]string{}
	for _, stub := range file.Stubs() {
		imports[stub.Addr] = stub.Target
	}
	b := &binary{file: file, places: map[addr.File][]rule.Place{}, text: insn.Text{Arch: file.Arch, BytesAt: file.BytesAt}}
	b.table = cfi.NewEHFrame(file.Arch, cfi.Section{Addr: section.Addr, Data: data}, cfi.Header{})
	known := analysis.Binary{Text: b.text, ImportAt: func(a addr.File) string { return imports[a] }}
	b.blind = analysis.New(known)
	known.FunctionAt = b.table.FunctionAt
	b.guided = analysis.New(known)
	return b
}

// pick returns a random instruction that the table covers.
func (b *binary) pick(random *rand.Rand) rule.Place {
	text := b.file.Section(".text")
	data, _ := text.Data()
	for {
		start, size, ok := b.table.FunctionAt(text.Addr + addr.File(random.IntN(len(data))))
		if !ok {
			continue
		}
		if _, listed := b.places[start]; !listed {
			b.places[start] = b.list(start, start+addr.File(size))
		}
		if all := b.places[start]; len(all) > 0 {
			return all[random.IntN(len(all))]
		}
	}
}

// list returns a function's instructions, but for padding.
func (b *binary) list(a, end addr.File) (all []rule.Place) {
	for ; b.file.Arch == arch.ARM64 && a < end; a += 4 {
		const nop = 0xd503201f
		switch in, w := b.text.DecodeARM64(a); {
		case in.Flow == insn.Call, in.Flow == insn.CallIndirect:
			all = append(all, rule.Place{Addr: a + 3, InCall: true})
		case w != nop && in.Flow != insn.Traps:
			all = append(all, rule.Place{Addr: a})
		}
	}
	for a < end {
		in, x := b.text.DecodeX86(a)
		mem, _ := x.Args[1].(x86asm.Mem)
		reg, _ := x.Args[0].(x86asm.Reg)
		switch {
		case in.Flow == insn.Undecoded:
			b.undecoded = append(b.undecoded, a)
			return all
		case b.file.Arch == arch.I386 && x86asm.X0 <= reg && reg <= x86asm.X7:
			return nil // glibc's vectorised i386 routines have hand-written tables, many of them wrong
		case x.Op == x86asm.NOP, in.Flow == insn.Traps, x.Op == x86asm.LEA && reg == mem.Base && mem.Disp == 0 && mem.Index == 0:
		case in.Flow == insn.CallIndirect, in.Flow == insn.Call && in.Target != a+in.Size:
			all = append(all, rule.Place{Addr: a + in.Size - 1, InCall: true})
		default:
			all = append(all, rule.Place{Addr: a})
		}
		a += in.Size
	}
	return all
}

func (b *binary) judge(at rule.Place) (verdict, string) {
	a := b.file.Arch
	var got, want rule.Row
	if b.table.Row(at, &want) != nil || want.Signal {
		return incomparable, ""
	}
	if b.blind.Row(at, &got) != nil {
		return refused, want.Text(a)
	}
	detail := fmt.Sprintf("%s; the table has %s", got.Text(a), want.Text(a))
	if want.CFA.How != rule.InRegister || got.CFA.How != rule.InRegister {
		return incomparable, detail
	}
	// Where the two count from different registers, this checks Distance as well.
	gotBase, gotOK := b.fromSP(at, got.CFA.Reg)
	wantBase, wantOK := b.fromSP(at, want.CFA.Reg)
	switch {
	case got.CFA.Reg != want.CFA.Reg && (!gotOK || !wantOK):
		return incomparable, detail
	case gotBase+got.CFA.Offset != wantBase+want.CFA.Offset, got.Regs[got.Return].How != want.Regs[want.Return].How && (at.InCall || a != arch.ARM64):
		return wrongFrame, detail
	}
	// Tables are late to say that a register is saved or restored, so only at a call must "not saved" agree.
	for reg := range rule.PCColumn(a) {
		g, w := got.Regs[reg], want.Regs[reg]
		if g.How == rule.AtCFA && w.How == rule.AtCFA && g.Offset != w.Offset ||
			at.InCall && a != arch.I386 && (g.How == rule.Same && w.How == rule.AtCFA || g.How == rule.AtCFA && w.How == rule.Same) {
			return wrongRegister, detail
		}
	}
	return right, ""
}

func (b *binary) fromSP(at rule.Place, reg arch.Reg) (int32, bool) {
	if reg == b.file.Arch.SP() {
		return 0, true
	}
	return b.guided.Distance(at, reg)
}
