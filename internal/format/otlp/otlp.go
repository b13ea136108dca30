// Package otlp writes a profile as OpenTelemetry's profiles signal.
//
// The encoding itself is OpenTelemetry's generated code, and sending is the exporter's job.
package otlp

import (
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
	// Selection picks the samples. Its Kind only decides which profile comes first.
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
	data, _ := build(p, &o, selected(p, o.Selection), maxFileFrames)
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
		samples := selected(p, o.Selection)
		// n shrinks until a request fits, and grows again after one that is less than half full.
		for n := len(samples); len(samples) > 0; {
			n = min(n, len(samples))
			data, profiles := build(p, &o, samples[:n], maxBytes) // a frame takes about a byte or more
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

// sample is a row of a thread's samples.
type sample struct {
	process *profile.Process
	thread  *profile.Thread
	row     int
	value   int64 // nanoseconds or events
}

// selected returns the samples that s picks, those of a process together.
func selected(p *profile.Profile, s calltree.Selection) (samples []sample) {
	var sum time.Duration
	for _, process := range p.Processes {
		for _, thread := range process.Threads {
			for row, weight := range s.Rows(p, thread) {
				value := int64(weight)
				if p.Meta.Event.Name != "" { // rounding the running sum keeps the total exact
					value = p.Meta.Events(sum+weight) - p.Meta.Events(sum)
					sum += weight
				}
				samples = append(samples, sample{process, thread, row, value})
			}
		}
	}
	return samples
}

// builder makes one request.
type builder struct {
	*dictionary
	start, duration uint64 // in nanoseconds; start is 0 if unknown
	skipped         time.Duration
}

// build gives up, and returns nil, once the stacks of several samples have more than maxFrames.
func build(p *profile.Profile, o *Options, samples []sample, maxFrames int) (data *pb.ProfilesData, profiles int) {
	b := builder{dictionary: newDictionary(p), skipped: o.Selection.From}
	for _, s := range samples {
		if b.stack(s.thread.Samples.Stack[s.row]); b.frames > maxFrames && len(samples) > 1 {
			return nil, 0
		}
	}
	end := p.Meta.Duration
	if o.Selection.To != 0 {
		end = min(end, o.Selection.To)
	}
	b.duration = uint64(max(end-b.skipped, 1))
	if start := p.Meta.Start.Add(b.skipped); start.After(time.Unix(0, 0)) {
		b.start = uint64(start.UnixNano())
	}
	data = &pb.ProfilesData{}
	for len(samples) > 0 {
		process, n := samples[0].process, 1
		for n < len(samples) && samples[n].process == process {
			n++
		}
		scope := &pb.ScopeProfiles{
			Scope:     &common.InstrumentationScope{Name: "skink"},
			Profiles:  b.profiles(samples[:n], o.Selection.Kind != calltree.CPU),
			SchemaUrl: schemaURL,
		}
		data.ResourceProfiles = append(data.ResourceProfiles, &pb.ResourceProfiles{
			Resource: resourceOf(&p.Meta, process, o.Resource), ScopeProfiles: []*pb.ScopeProfiles{scope}, SchemaUrl: schemaURL,
		})
		samples, profiles = samples[n:], profiles+len(scope.Profiles)
	}
	data.Dictionary = b.tables()
	return data, profiles
}

// profiles returns a process's profile of time on the CPU and that of time off it, where it has such time.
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
		columns := &s.thread.Samples
		id := identity{b.stack(columns.Stack[s.row]), int32(s.thread.TID), s.thread.Name, columns.State[s.row]}
		if id.name == "" {
			id.name = s.process.Name
		}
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
			out.Values[0] += s.value
			continue
		}
		out.Values = append(out.Values, s.value)
		if timed { // the profile's range leaves its end out
			offset := uint64(max(columns.Time[s.row]-b.skipped, 0))
			out.TimestampsUnixNano = append(out.TimestampsUnixNano, b.start+min(offset, b.duration-1))
		}
	}
	if len(onCPU) > 0 {
		name, unit, period := "cpu", "nanoseconds", int64(b.p.Meta.Interval)
		if event := b.p.Meta.Event; event.Name != "" {
			name, unit, period = event.Name, "count", event.PerInterval
		}
		out := b.profile(name, unit, onCPU)
		out.PeriodType, out.Period = out.SampleType, period
		profiles = append(profiles, out)
	}
	if len(offCPU) > 0 { // every wait is measured, so there is no period
		profiles = append(profiles, b.profile("off_cpu", "nanoseconds", offCPU))
	}
	if offCPUFirst && len(profiles) == 2 {
		profiles[0], profiles[1] = profiles[1], profiles[0]
	}
	return profiles
}

func (b *builder) profile(name, unit string, samples []*pb.Sample) *pb.Profile {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // it cannot fail
	return &pb.Profile{
		SampleType: &pb.ValueType{TypeStrindex: b.text(name), UnitStrindex: b.text(unit)},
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
