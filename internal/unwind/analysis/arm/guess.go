package arm

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/unwind/code"
)

// LooksLikeThumb makes the best guess at the instruction set at a, from the code alone.
func LooksLikeThumb(text code.Text, a addr.File) bool {
	thumb, _ := (&Analyzer{Text: text}).guessThumb(a)
	return thumb
}
