// Package svg draws a call tree as a flame graph, in one file that needs nothing else.
//
// The picture is complete without its script, which adds zoom and search. Names appear only as XML
// text, never in the script or in an attribute.
package svg

import (
	"bufio"
	"cmp"
	_ "embed" // the style and the script
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

const (
	maxBoxes     = 20_000 // a browser slows down past this
	narrowest    = 20_000 // a box holds at least one part in this many
	maxNameRunes = 1000
	minTextShare = 0.02 // without the script, which knows the width in pixels

	headerHeight, rowHeight, footerHeight = 78, 20, 30
)

var (
	//go:embed flame.css
	style string
	//go:embed flame.js
	script string
)

// hues tell modules apart, in the order of their first boxes. Orange is the kernel's, and magenta the search's.
var hues = []int{208, 150, 48, 262, 182, 92, 8, 232}

const kernelHue = 28

type graph struct {
	*calltree.Result
	out *bufio.Writer
	hue map[profile.LibID]int
}

// Write draws r, which must have some time, with callers above their callees and the heaviest on the left.
func Write(w io.Writer, r *calltree.Result) error {
	rows, cut := calltree.Flatten(r.CallTree(), maxBoxes, r.Total/narrowest)
	depth := 0
	for _, row := range rows {
		depth = max(depth, row.Depth+1)
	}
	g := graph{r, bufio.NewWriter(w), map[profile.LibID]int{}}
	bottom := headerHeight + (depth+1)*rowHeight
	title := text(cmp.Or(r.Profile.Meta.Product, "Profile"))
	fmt.Fprintf(g.out, `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="100%%" height="%d">
<title>%s</title>
<style>%s</style>
<rect id="page" width="100%%" height="100%%"/>
<text id="heading" x="12" y="26">%[2]s</text>
<text class="note" x="12" y="46">%[4]s</text>
<text id="status" x="12" y="67"/>
<svg id="boxes" x="1%%" y="%[5]d" width="98%%">
`, bottom+footerHeight, title, style, text(g.summary()), headerHeight)

	g.box("all", "", 0, 0, r.Total, "")
	next := make([]profile.Amount, depth+1) // by depth: where the next box starts
	for _, row := range rows {
		start := next[row.Depth]
		next[row.Depth], next[row.Depth+1] = start+row.Total, start
		f, about := r.Functions[row.Function], ""
		if row.Inlined {
			about = ", inlined"
		}
		if f.Lib != profile.None {
			about += ", in " + r.Profile.Libs[f.Lib].Name
		}
		g.box(f.Name, fmt.Sprintf("; self %s%s", g.amount(row.Self), about), row.Depth+1, start, row.Total, g.fill(f, row.Inlined))
	}
	footer := "Callers are above their callees. Each module has a colour; inlined functions are paler."
	if cut > 0 {
		footer += fmt.Sprintf(" Branches left out as too small: %d.", cut)
	}
	fmt.Fprintf(g.out, "</svg>\n<text class=\"note\" x=\"12\" y=\"%d\">%s</text>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", bottom+19, footer, script)
	return g.out.Flush()
}

func (g *graph) summary() string {
	s := g.amount(g.Total)
	if g.Measure.IsTime() {
		s += " of " + g.Selection.Kind.Prose() + " time"
	}
	if d := g.Incomplete(); d > 0 {
		s += fmt.Sprintf(", %.2f%% of it in incomplete stacks", 100*g.share(d))
	}
	return s
}

// box is an inner <svg>, which clips its name to whatever width it gets.
func (g *graph) box(name, about string, depth int, start, total profile.Amount, fill string) {
	class := ""
	if g.share(total) < minTextShare {
		class = ` class="narrow"`
	}
	fmt.Fprintf(g.out, `<svg x="%.5f%%" y="%d" width="%.5f%%" height="%d"%s><title>%s&#10;%.2f%%, %s</title>`+
		`<rect width="100%%" height="100%%" rx="2" fill="%s"/><text x="4" y="14">%[6]s</text></svg>`+"\n",
		100*g.share(start), depth*rowHeight, 100*g.share(total), rowHeight, class,
		text(name), 100*g.share(total), text(g.amount(total)+about), cmp.Or(fill, "#d0d4da"))
}

// fill returns "" for the frames that skink adds.
func (g *graph) fill(f calltree.Function, inlined bool) string {
	hue, known := g.hue[f.Lib]
	switch {
	case strings.HasSuffix(f.Name, "_[k]"), f.Name == "[kernel]", f.Lib != profile.None && strings.HasPrefix(g.Profile.Libs[f.Lib].Name, "[kernel"):
		hue = kernelHue
	case f.Lib == profile.None && strings.HasPrefix(f.Name, "["):
		return ""
	case !known:
		hue = hues[len(g.hue)%len(hues)]
		g.hue[f.Lib] = hue
	}
	lightness := 70 + crc32.ChecksumIEEE([]byte(f.Name))%9
	if inlined {
		lightness += 12
	}
	return fmt.Sprintf("hsl(%d,62%%,%d%%)", hue, lightness)
}

func (g *graph) share(d profile.Amount) float64 { return float64(d) / float64(g.Total) }

func (g *graph) amount(a profile.Amount) string {
	switch n := g.Measure.Number(a); {
	case g.Measure.Unit == profile.Bytes:
		return a.Size() + " of " + g.Measure.Name
	case g.Measure.Unit == profile.Count:
		return fmt.Sprintf("%d %s", a, g.Measure.Name)
	case n >= 1000:
		return fmt.Sprintf("%.2f s", n/1000)
	default:
		return fmt.Sprintf("%.1f ms", n)
	}
}

// text makes foreign text safe between tags.
func text(s string) string {
	if short := fmt.Sprintf("%.*s", maxNameRunes, s); len(short) < len(s) {
		s = short + "…"
	}
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(terminal.Escape(s))) // a Builder does not fail
	return b.String()
}
