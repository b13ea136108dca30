package labels

import (
	"strings"

	"github.com/skink-profiler/skink/internal/symbols"
)

// Visible returns an address's functions, innermost first, without the header's own inlined ones.
func Visible(chain []symbols.Frame) []symbols.Frame {
	for len(chain) > 1 && strings.HasPrefix(chain[0].Function, "skink_label_p") {
		chain = chain[1:]
	}
	return chain
}

// Depth returns how many of a frame's functions stand above a label: those that
// it shares with the label's push address, and at least the real one. Both chains are innermost first.
func Depth(frame, push []symbols.Frame) int {
	depth := 1
	for depth < min(len(frame), len(push)) && frame[len(frame)-1-depth].Function == push[len(push)-1-depth].Function {
		depth++
	}
	return depth
}
