//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/test/harness"
)

// countPerfReach reads what perf script printed: a paragraph per sample, whose last line is the
// outermost frame, as "OFFSET NAME (PATH)".
func countPerfReach(s scratch) harness.Reach {
	var reach harness.Reach
	entries := harness.EntryPoints{}
	for sample := range strings.SplitSeq(strings.TrimSpace(string(s.read("stdout"))), "\n\n") {
		reach.Stacks++
		root := strings.TrimSpace(sample[strings.LastIndexByte(sample, '\n')+1:])
		address, _, _ := strings.Cut(root, " ")
		offset, err := strconv.ParseUint(address, 16, 64)
		path := strings.TrimSuffix(root[strings.LastIndexByte(root, '(')+1:], ")")
		if err == nil && entries.AtOffset(path, offset) {
			reach.Entry++
		}
	}
	return reach
}

// samplyProfile is as much of the processed format's version 49 as leads from a sample to its root.
type samplyProfile struct {
	Libs    []struct{ Path string }
	Threads []struct {
		Samples struct {
			Stack          []*int
			ThreadCPUDelta []float64
		}
		StackTable struct {
			Prefix []*int
			Frame  []int
		}
		FrameTable struct {
			Address []int64
			Func    []int
		}
		FuncTable     struct{ Resource []int }
		ResourceTable struct{ Lib []int }
	}
}

func countSamplyReach(s scratch) harness.Reach {
	var p samplyProfile
	text, err := gzip.NewReader(bytes.NewReader(s.read(profileFile)))
	s.b.check(err)
	s.b.check(json.NewDecoder(text).Decode(&p))

	var reach harness.Reach
	entries := harness.EntryPoints{}
	for _, thread := range p.Threads {
		for i, stack := range thread.Samples.Stack {
			if stack == nil || thread.Samples.ThreadCPUDelta[i] == 0 {
				continue // the thread was asleep
			}
			for thread.StackTable.Prefix[*stack] != nil {
				stack = thread.StackTable.Prefix[*stack]
			}
			reach.Stacks++
			root := thread.StackTable.Frame[*stack]
			resource := thread.FuncTable.Resource[thread.FrameTable.Func[root]]
			if resource >= 0 && entries.AtAddress(p.Libs[thread.ResourceTable.Lib[resource]].Path, uint64(thread.FrameTable.Address[root])) {
				reach.Entry++
			}
		}
	}
	return reach
}
