package analysis_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/unwind/rule"
	"github.com/skink-profiler/skink/internal/unwind/stubs"
	"github.com/skink-profiler/skink/test/testenv"
)

// Frame records go before the analyzer, so they must never be wrong, whether or not a binary keeps the frame pointer.
func TestFrameRecordsAgreeWithCompilers(t *testing.T) {
	leastKnown := map[string]int{ // per cent
		testenv.V8(t): 50,
		strings.TrimSpace(testenv.Output(t, "gcc", "-print-file-name=libc.so.6")): 0,
		strings.TrimSpace(testenv.Output(t, "g++", "-print-prog-name=cc1plus")):   0,
	}
	if *others != "" {
		clear(leastKnown)
		for path := range strings.SplitSeq(*others, ",") {
			leastKnown[path] = 0
		}
	}
	for path, least := range leastKnown {
		b := open(t, path)
		if b.file.Arch != arch.AMD64 {
			continue
		}
		random, known, all := rand.New(rand.NewPCG(1, 2)), 0, 2**places
		for range all {
			var got, want rule.Row
			at := b.pick(random)
			if (stubs.FrameRecords{Text: b.text}).Row(at, &got) != nil || b.table.Row(at, &want) != nil {
				continue
			}
			if known++; got.CFA.Reg != want.CFA.Reg || got.CFA.Offset != want.CFA.Offset || want.CFA.How != rule.InRegister {
				t.Errorf("%s at %v: %s; the table has %s", path, at.Addr, got.Text(arch.AMD64), want.Text(arch.AMD64))
			}
		}
		if t.Logf("%s: %d of %d places are known", path, known, all); known < all*least/100 {
			t.Errorf("%s: want %d%%", path, least)
		}
	}
}
