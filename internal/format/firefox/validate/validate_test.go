package validate

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
)

const example = "../testdata/other-writer.json"

// edited returns the example after edits of the form "a.0.b=JSON", or "a.0.b=" to delete, one a line.
func edited(t *testing.T, edits string) []byte {
	t.Helper()
	parse := func(text []byte) (v any) {
		if err := json.Unmarshal(text, &v); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return v
	}
	data, err := os.ReadFile(example)
	if err != nil {
		t.Fatal(err)
	}
	root := parse(data)
	for edit := range strings.Lines(edits) {
		path, text, _ := strings.Cut(strings.TrimSpace(edit), "=")
		at, keys := root, strings.Split(path, ".")
		for i, key := range keys {
			row, _ := strconv.Atoi(key)
			members, isObject := at.(map[string]any)
			switch last := i == len(keys)-1; {
			case !last && isObject:
				at = members[key]
			case !last:
				at = at.([]any)[row]
			case text == "":
				delete(members, key)
			case isObject:
				members[key] = parse([]byte(text))
			default:
				at.([]any)[row] = parse([]byte(text))
			}
		}
	}
	if data, err = json.Marshal(root); err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAccepts(t *testing.T) {
	if err := File(example); err != nil {
		t.Error(err)
	}
	for name, edits := range map[string]string{
		"an import's unknown marker": `meta.importedFrom="Gecko"
			threads.0.markers.data.0.type="Network"`,
		"version 64": `meta.preprocessedProfileVersion=64
			shared.sources={"length":2,"id":[null,"a"],"filename":[6,7],"startLine":[1,1],"startColumn":[1,1],"sourceMapURL":[null,null],"content":["int x;",null]}
			shared.sourceLocationTable={"length":0,"source":[],"line":[],"column":[]}
			shared.funcTable.originalLocation=[null,null,null,null,null]
			shared.frameTable.originalLocation=[null,null,null,null,null]
			counters.0.display={"graphType":"line-rate","unit":"","color":"grey","markerSchemaLocation":null,"sortWeight":1,"label":"","tooltipRows":[]}`,
	} {
		if err := JSON(edited(t, edits)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRejects(t *testing.T) {
	for rule, mutations := range map[Rule][]string{
		ruleMembers: {
			`meta.preprocessedProfileVersion=59`, `meta.preprocessedProfileVersion=64`, `meta.markerSchema=`,
			`shared.frameTable.line=`, `shared.stackTable.category=[0,0,0,0,0]`, `threads.0.stringArray=[]`,
			`threads.0.samples.weight=`, `counters.0.display={}`, `libs.0.codeId=`,
		},
		ruleTypes: {
			`shared.stackTable.length=4`, `shared.stackTable.frame.0=0.5`, `shared.stackTable.prefix.0=-1`,
			`shared.frameTable.address.1=null`, `shared.funcTable.resource.1=null`, `shared.funcTable.isJS.0=0`,
			`shared.stringArray.0=null`, `threads.0.samples.weight=[1]`, `threads.0.samples.stack.0=-1`,
			`counters.0.samples.count.0="1"`, `threads.0.markers.data.0.area="12"`,
		},
		ruleIndices: {
			`shared.stackTable.frame.0=5`, `shared.frameTable.func.0=5`, `shared.frameTable.nativeSymbol.0=2`,
			`shared.frameTable.category.0=3`, `shared.funcTable.name.0=9`, `shared.funcTable.resource.0=2`,
			`shared.funcTable.source.0=2`, `shared.resourceTable.lib.0=2`, `shared.nativeSymbols.libIndex.0=2`,
			`threads.0.samples.stack.0=5`, `threads.0.markers.name.0=9`, `threads.0.markers.data.0.cause.stack=5`,
			`threads.0.markers.data.0.layer=9`, `counters.0.mainThreadIndex=2`,
			`meta.initialVisibleThreads.0=2`, `meta.initialSelectedThreads.0=2`,
		},
		rulePrefix: {`shared.stackTable.prefix.1=1`, `shared.stackTable.prefix.0=4`},
		ruleCategories: {
			`meta.categories.0.color="red"`, `meta.categories.1.color="pink"`, `meta.categories.0.subcategories=[]`,
			`shared.frameTable.subcategory.1=null`, `shared.frameTable.subcategory.1=2`,
		},
		ruleInlining: {
			`shared.frameTable.inlineDepth.3=2`, `shared.frameTable.inlineDepth.3=256`, `shared.frameTable.address.3=8201`,
			`shared.frameTable.nativeSymbol.3=0`, `shared.stackTable.prefix.3=null`,
		},
		ruleAddresses: {
			`shared.frameTable.address.1=16`, `shared.frameTable.address.4=16`, `shared.frameTable.address.0=2047`,
			`shared.frameTable.address.0=4294967296`, `shared.nativeSymbols.libIndex.0=0`, `shared.frameTable.nativeSymbol.1=0`,
		},
		ruleUnique: {
			`shared.resourceTable.lib.1=0`, `shared.nativeSymbols.address.1=2048`, `shared.funcTable.name.3=3`,
			"libs.1.debugName=\"libm.so\"\nlibs.1.breakpadId=\"\"",
		},
		ruleIDs: {`libs.0.breakpadId="ABCD"`, `libs.1.codeId="a1b2c3d4e5f60719"`},
		ruleTimes: {
			`threads.0.samples.time=[1,2,3,4]`, `threads.1.samples.time=`, `threads.1.samples.time.1=2`,
			`threads.0.samples.timeDeltas.1=-1`, `threads.0.samples.timeDeltas=[1e308,1e308,0,0]`, `counters.0.samples.time.1=0`,
		},
		ruleUnits: {
			`meta.interval=0`, `threads.0.samples.weightType="ms"`, `meta.sampleUnits.threadCPUDelta="\u03bcs"`,
			`meta.sampleUnits=`, `threads.0.samples.threadCPUDelta.1=-1`,
		},
		ruleMarkers: {
			`threads.0.markers.phase.0=4`, `threads.0.markers.startTime.0=null`, `threads.0.markers.endTime.1=null`,
			`threads.0.markers.endTime.3=null`, `threads.0.markers.endTime.1=1`, `threads.0.markers.data.0.type="Draw"`,
			`meta.markerSchema=[{"name":"Paint","display":[],"fields":[]},{"name":"Paint","display":[],"fields":[]}]`,
			`meta.markerSchema.0.display.0="timeline-network"`, `meta.markerSchema.0.fields.2.format="hexadecimal"`,
		},
		ruleThreads: {
			`threads.0.pid=70`, `counters.0.pid=70`, `threads.1.tid=70`, `threads.1.tid="70"`, `threads.1.isMainThread=true`,
			"threads.0.tid=4000000\nthreads.1.tid=\"4000000\"",
			`threads.1.unregisterTime=0.5`, `threads.0.processShutdownTime=0`,
		},
	} {
		for _, edits := range mutations {
			err := JSON(edited(t, edits))
			if v, ok := errors.AsType[*Violation](err); !ok || v.Rule != rule {
				t.Errorf("%s: got %v, want a violation of rule %d", edits, err, rule)
			}
		}
	}
	for _, text := range []string{"", "[]", "{}", `{"meta":"` + "\xff" + `"}`} {
		if JSON([]byte(text)) == nil {
			t.Errorf("accepted %q", text)
		}
	}
}
