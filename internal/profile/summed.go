package profile

import "time"

// The Samplers of profiles from formats that keep one sum for each stack.
const (
	SamplerPprof  = "pprof"
	SamplerFolded = "folded"
)

// Summed reports whether each sample is the sum of many, at a time that is made up.
func (m *Meta) Summed() bool { return m.Sampler == SamplerPprof || m.Sampler == SamplerFolded }

// AppendSum adds a sample that has no time of its own, right after the one before.
func (t *Thread) AppendSum(stack StackID, weight time.Duration, state State) {
	if weight > 0 {
		t.End += weight
		t.Samples.Append(t.End, stack, weight, state)
	}
}
