package browser

import (
	"runtime"

	"github.com/chromedp/chromedp/kb"

	"github.com/skink-profiler/skink/test/harness"

	"github.com/skink-profiler/skink/test/testenv"
)

// recorded needs a real program, since source and instructions come from files.
func recorded(p *page) {
	if runtime.GOOS != "linux" {
		testenv.Skip(p.t, testenv.NotLinux)
	}
	p.open(harness.Record(p.t, "--", harness.Program(p.t, "labels"), "30").Path)
	p.press("2/" + kb.Backspace + "in_inner" + kb.Enter)
	p.shows(cursor+" bdi", "in_inner")
	p.press(kb.Enter)
	p.shows("#code .cursor .text", "LEAF(in_inner)")
	p.press("a")
	p.says("#code .rows", "ret")
}
