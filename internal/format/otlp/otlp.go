// Package otlp writes a profile as OpenTelemetry's profiles signal.
//
// The encoding itself is OpenTelemetry's generated code, and sending is package otlpsend's job.
package otlp

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"iter"
	"time"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	pb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

// schemaURL names the version of the semantic conventions that the attributes follow.
const schemaURL = "https://opentelemetry.io/schemas/1.43.0"

// Options say what goes into the requests.
type Options struct {
	// Selection picks the samples. Its Measure and Kind only decide which profile comes first.
	Selection calltree.Selection
	// Resource is added to every process's attributes, and wins over them.
	Resource map[string]string
}

// Request is an encoded ExportProfilesServiceRequest, whose bytes are also a ProfilesData.
type Request struct {
	Data    []byte
	Samples int
	// Profiles counts its Profile messages, which are what a server rejects.
	Profiles int
}

// maxFileFrames bounds the frames in all the different stacks of a file.
const maxFileFrames = 1 << 26

// Write writes p as one request.
func Write(w io.Writer, p *profile.Profile, o Options) error {
	layout := calltree.NewLayout(p)
	data, _ := build(layout.Profile, &o, selected(layout, o.Selection), maxFileFrames)
	if data == nil {
		return fmt.Errorf("its stacks have over %d frames in all, the limit for OTLP; export a part, with --from and --to", maxFileFrames)
	}
	encoded, err := proto.Marshal(data)
	if err == nil {
		_, err = w.Write(encoded)
	}
	return err
}

// Requests shares p's samples out among requests, each complete in itself. Only one of a single sample is
// larger than maxBytes. A profile with no samples yields none.
func Requests(p *profile.Profile, o Options, maxBytes int) iter.Seq2[Request, error] {
	return func(yield func(Request, error) bool) {
		layout := calltree.NewLayout(p)
		samples := selected(layout, o.Selection)
		// n shrinks until a request fits, and grows again after one that is less than half full.
		for n := len(samples); len(samples) > 0; {
			n = min(n, len(samples))
			data, profiles := build(layout.Profile, &o, samples[:n], maxBytes) // a frame takes about a byte or more
			size := proto.Size(data)
			if n > 1 && (data == nil || size > maxBytes) {
				n /= 2
				continue
			}
			encoded, err := proto.MarshalOptions{UseCachedSize: true}.Marshal(data)
			if !yield(Request{encoded, n, profiles}, err) {
				return
			}
			if samples = samples[n:]; size < maxBytes/2 {
				n += n/2 + 1
			}
		}
	}
}

// sample is a row of a thread's samples of a measure.
type sample struct {
	process *profile.Process
	thread  *profile.Thread
	measure profile.MeasureID
	calltree.Part
}

// selected returns the samples that s picks of each measure, those of a process together, and among them s.Measure's first.
func selected(layout *calltree.Layout, s calltree.Selection) (samples []sample) {
	first, measures := int(s.Measure), layout.Profile.Meta.Measures()
	for _, process := range layout.Profile.Processes {
		for i := range measures {
			s.Measure = profile.MeasureID((first + i) % len(measures))
			for _, thread := range process.Threads {
				for part := range layout.Parts(&s, measures[s.Measure], thread) {
					samples = append(samples, sample{process, thread, s.Measure, part})
				}
			}
		}
	}
	return samples
}

// leading returns how many samples at the start have the same key.
func leading[Key comparable](samples []sample, key func(sample) Key) int {
	n := 1
	for n < len(samples) && key(samples[n]) == key(samples[0]) {
		n++
	}
	return n
}

// builder makes one request.
type builder struct {
	*dictionary
	start, duration uint64 // in nanoseconds; 0 if unknown
	skipped         time.Duration
}

// build gives up, and returns nil, once the stacks of several samples have more than maxFrames.
func build(p *profile.Profile, o *Options, samples []sample, maxFrames int) (data *pb.ProfilesData, profiles int) {
	b := builder{dictionary: newDictionary(p), skipped: o.Selection.From}
	for _, s := range samples {
		if b.stack(s.Stack); b.frames > maxFrames && len(samples) > 1 {
			return nil, 0
		}
	}
	end := p.Meta.Duration
	if o.Selection.To != 0 {
		end = min(end, o.Selection.To)
	}
	if end > 0 || !p.Meta.Summed() {
		b.duration = uint64(max(end-b.skipped, 1))
	}
	if start := p.Meta.Start.Add(b.skipped); start.After(time.Unix(0, 0)) {
		b.start = uint64(start.UnixNano())
	}
	data = &pb.ProfilesData{}
	for len(samples) > 0 {
		process, n := samples[0].process, leading(samples, func(s sample) *profile.Process { return s.process })
		scope := &pb.ScopeProfiles{Scope: &common.InstrumentationScope{Name: "skink"}, SchemaUrl: schemaURL}
		for rest := samples[:n]; len(rest) > 0; {
			n := leading(rest, func(s sample) profile.MeasureID { return s.measure })
			scope.Profiles, rest = append(scope.Profiles, b.profiles(rest[:n], o.Selection.Kind != calltree.CPU)...), rest[n:]
		}
		data.ResourceProfiles = append(data.ResourceProfiles, &pb.ResourceProfiles{
			Resource: resourceOf(&p.Meta, process, o.Resource), ScopeProfiles: []*pb.ScopeProfiles{scope}, SchemaUrl: schemaURL,
		})
		samples, profiles = samples[n:], profiles+len(scope.Profiles)
	}
	data.Dictionary = b.tables()
	return data, profiles
}

// profiles returns a process's profiles of one measure: that on the CPU and that off it, where it has such samples.
func (b *builder) profiles(samples []sample, offCPUFirst bool) (profiles []*pb.Profile) {
	// Observations with the same identity share a Sample.
	type identity struct {
		stack, tid int32
		name       string
		state      profile.State
	}
	merged := map[identity]*pb.Sample{}
	timed := b.start != 0 && !b.p.Meta.Summed()
	var onCPU, offCPU []*pb.Sample
	for _, s := range samples {
		id := identity{b.stack(s.Stack), int32(s.thread.TID), cmp.Or(s.thread.Name, s.process.Name), s.State}
		out := merged[id]
		if out == nil {
			out = &pb.Sample{StackIndex: id.stack, AttributeIndices: b.threadAttributes(s.thread.TID, id.name, id.state)}
			if merged[id] = out; id.state == profile.Running {
				onCPU = append(onCPU, out)
			} else {
				offCPU = append(offCPU, out)
			}
		}
		if !timed && len(out.Values) > 0 {
			out.Values[0] += int64(s.Weight)
			continue
		}
		out.Values = append(out.Values, int64(s.Weight))
		if timed { // the profile's range leaves its end out
			offset := uint64(max(s.thread.SamplesOf(s.measure).Time[s.Row]-b.skipped, 0))
			out.TimestampsUnixNano = append(out.TimestampsUnixNano, b.start+min(offset, b.duration-1))
		}
	}
	m := b.p.Meta.Measures()[samples[0].measure]
	onName, offName := m.Name, m.Name
	if m.IsThreadTime() {
		onName, offName = "cpu", "off_cpu"
	}
	if len(onCPU) > 0 {
		out := b.profile(onName, m.Unit, onCPU)
		out.PeriodType, out.Period = out.SampleType, int64(m.Period)
		profiles = append(profiles, out)
	}
	if len(offCPU) > 0 { // every wait is measured, so there is no period
		profiles = append(profiles, b.profile(offName, m.Unit, offCPU))
	}
	if offCPUFirst && len(profiles) == 2 {
		profiles[0], profiles[1] = profiles[1], profiles[0]
	}
	return profiles
}

func (b *builder) profile(name string, unit profile.Unit, samples []*pb.Sample) *pb.Profile {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // it cannot fail
	return &pb.Profile{
		SampleType: &pb.ValueType{TypeStrindex: b.text(name), UnitStrindex: b.text(unit.String())},
		Samples:    samples, TimeUnixNano: b.start, DurationNano: b.duration, ProfileId: id,
	}
}

func (b *builder) threadAttributes(tid int, name string, state profile.State) (indices []int32) {
	if tid != 0 {
		indices = append(indices, b.attribute("thread.id", intValue(tid)))
	}
	indices = b.appendText(indices, "thread.name", name)
	return b.appendText(indices, "skink.thread.state", [...]string{profile.Blocked: "blocked", profile.Runnable: "runnable"}[state])
}
