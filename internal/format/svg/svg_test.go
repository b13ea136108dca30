package svg

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
)

type document struct {
	Title   string   `xml:"title"`
	Scripts []string `xml:"script"`
	Boxes   []struct {
		X     string `xml:"x,attr"`
		Y     int    `xml:"y,attr"`
		Width string `xml:"width,attr"`
		Name  string `xml:"text"`
	} `xml:"svg>svg"`
}

func draw(t *testing.T, p *profile.Profile) (doc document) {
	var b bytes.Buffer
	err := Write(&b, calltree.New(p, calltree.Options{}).Select(calltree.Selection{}))
	if err == nil {
		err = xml.Unmarshal(b.Bytes(), &doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestBoxesLieUnderTheirCallers(t *testing.T) {
	var got []string
	for _, box := range draw(t, profiletest.Parse(t, "m;a 2\nm;b;c 4\nm;b 1\nm;a;d 1\nn 2")).Boxes {
		got = append(got, strings.ReplaceAll(fmt.Sprintf("%s %d %s+%s", box.Name, box.Y/rowHeight, box.X, box.Width), ".00000%", ""))
	}
	if want := []string{"all 0 0+100", "m 1 0+80", "b 2 0+50", "c 3 0+40", "a 2 50+30", "d 3 50+10", "n 1 80+20"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if n := len(draw(t, profiletest.Parse(t, strings.Repeat("f;", 9999)+"g 1")).Boxes); n != 10_001 {
		t.Errorf("a stack 10,000 deep has %d boxes", n)
	}
}

func TestNamesStayText(t *testing.T) {
	const markup = `</text><script>alert("x")</script>]]>&amp;'%s`
	for name, want := range map[string]string{markup: markup, "a\x00\x1b[2J\n": `a\x00\x1b[2J\x0a`, "\xff\uffff": "\ufffd\ufffd"} {
		p := profiletest.Parse(t, "f 1")
		p.Funcs[0].Name, p.Libs[0].Name, p.Meta.Product = name, name, name
		if doc := draw(t, p); doc.Boxes[1].Name != want || doc.Title != want || !slices.Equal(doc.Scripts, []string{"\n" + script}) {
			t.Errorf("%q is drawn as %q, under the title %q, with %d scripts", name, doc.Boxes[1].Name, doc.Title, len(doc.Scripts))
		}
	}
}
