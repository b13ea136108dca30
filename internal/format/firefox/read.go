package firefox

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/profile"
)

// The ways in which a file can be unreadable, other than by its version.
var (
	ErrNotProfile = errors.New("it is not a profile")
	ErrCut        = errors.New("it is cut short")
	ErrCorrupt    = errors.New("it is corrupt")
)

// Read parses a processed profile, skink's or another writer's. Every index in
// the result is in range, its samples are in order, and it does not keep data.
func Read(data []byte) (*profile.Profile, error) {
	r := &reader{p: &profile.Profile{}, schemas: parseSchemas(nil), schemaNames: map[string]bool{}}
	start := skipSpace(data, 0)
	if start == len(data) || data[start] != '{' {
		return nil, ErrNotProfile
	}
	r.root = value{d: &r.decoder, text: data[start:]}.object()
	// Each step relies on the indices that those before it have checked.
	for _, step := range []func(){r.version, r.meta, r.libs, r.extension, r.shared, r.threads, r.endMarkers, r.counters, r.dropWaits, r.markLabels} {
		if r.err == nil {
			step()
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.p, nil
}

type reader struct {
	decoder
	root object
	p    *profile.Profile

	own         bool // whether the file has skink's members
	waiting     waiting
	labels      []label
	categories  []profile.Category // by stored row; nil if the file lists none
	strings     []string
	owners      []*profile.Process // by stored thread
	schemas     schemas
	schemaNames map[string]bool
}

// version is where the layouts of other versions would part ways.
func (r *reader) version() {
	meta := r.root.get("meta")
	if !meta.present() || meta.text[0] != '{' {
		r.err = ErrNotProfile
		return
	}
	m := meta.object()
	stated := m.get("preprocessedProfileVersion")
	var version int
	stated.decode(&version)
	readable := "version " + strconv.Itoa(oldestVersion)
	if newestVersion != oldestVersion {
		readable = fmt.Sprintf("versions %d to %d", oldestVersion, newestVersion)
	}
	switch {
	case r.err != nil:
	case !stated.present() && m.get("version").present() && r.root.get("threads").present():
		r.err = fmt.Errorf("it is a raw Gecko profile, and this skink reads processed profiles of %s; open it in the Firefox Profiler", readable)
	case !stated.present():
		r.err = ErrNotProfile
	case version < oldestVersion || version > newestVersion:
		r.err = fmt.Errorf("it is a processed profile of version %d, and this skink reads %s; open it in the Firefox Profiler", version, readable)
	}
}

func (r *reader) meta() {
	stored := r.root.get("meta").object()
	m := &r.p.Meta
	m.Product = stored.get("product").string()
	m.OS = stored.get("oscpu").string()
	m.CPU = stored.get("CPUName").string()
	stored.get("logicalCPUs").decode(&m.CPUCount)
	m.Symbolicated = true
	stored.get("symbolicated").decode(&m.Symbolicated)
	m.Duration = stored.get("profilingEndTime").duration()
	if start := stored.get("startTime").duration(); start != 0 {
		m.Start = time.Unix(0, int64(start))
	}
	if m.Interval = stored.get("interval").duration(); m.Interval <= 0 || m.Interval > maxUnit {
		stored.get("interval").fail("is not between a nanosecond and a day")
	}

	r.addSchemas(stored.get("markerSchema"))

	var list []category
	stored.get("categories").decode(&list)
	for row, c := range list {
		if (row == rowBlocked || row == rowRunnable) && c.Name == categories[row].Name {
			c.Name = categories[rowOther].Name // they stand for a sample's state
		}
		r.categories = append(r.categories, r.p.Category(c.Name, c.Color))
	}
}

// duration reads milliseconds, and an absent value as zero.
func (v value) duration() time.Duration {
	var m milliseconds
	v.decode(&m)
	return time.Duration(m)
}

func (r *reader) libs() {
	r.root.get("libs").each(func(v value) {
		var l lib
		v.decode(&l)
		if l.CodeID == nil {
			l.CodeID = new("")
		}
		r.p.Libs = append(r.p.Libs, profile.Lib{
			Name: l.Name, Path: l.Path, DebugName: l.DebugName, DebugPath: l.DebugPath,
			DebugID: l.BreakpadID, CodeID: *l.CodeID, Arch: l.Arch,
			Symbols: l.Skink.Symbols, SymbolHint: l.Skink.SymbolHint,
		})
	})
}

func (r *reader) extension() {
	stored := r.root.get("skink")
	if r.own = stored.present(); !r.own {
		return
	}
	m := &r.p.Meta
	x := extension{Duration: milliseconds(m.Duration)}
	if stored.object().get("version").decode(&x.Version); x.Version > extensionVersion {
		r.err = fmt.Errorf("its skink data is of version %d, and this skink reads up to version %d; use a newer skink", x.Version, extensionVersion)
	}
	stored.decode(&x)
	m.Duration = time.Duration(x.Duration)
	m.Command, m.Sampler, m.Quality = x.Command, x.Sampler, profile.Quality(x.Quality)
	if m.Event = profile.Event(x.Event); m.Event.Name != "" && m.Event.PerInterval <= 0 {
		stored.fail("has an event whose perInterval is not positive")
	}
	r.waiting, r.labels = x.Waiting, x.Labels
	for _, p := range x.Processes {
		process := &profile.Process{PID: p.PID, ParentPID: p.ParentPID, Name: p.Name, Start: time.Duration(p.Start), End: time.Duration(p.End)}
		for _, m := range p.Mappings {
			if m.Lib < 0 || int(m.Lib) >= len(r.p.Libs) {
				stored.fail("maps lib %d, which is not a row of libs", m.Lib)
			}
			process.Mappings = append(process.Mappings, profile.Mapping{
				Lib: m.Lib, Start: addr.Runtime(m.Start), End: addr.Runtime(m.End), Base: addr.Runtime(m.Base), Time: time.Duration(m.Time),
			})
		}
		r.p.Processes = append(r.p.Processes, process)
	}
}

// dropWaits takes away the rows that the writer added for waiting samples.
func (r *reader) dropWaits() {
	p, stored := r.p, r.root.get("skink")
	frames, stacks := len(p.Frames)-r.waiting.Frames, len(p.Stacks)-len(r.waiting.Stacks)
	if r.waiting.Frames < 0 || frames < 0 || stacks < 0 {
		stored.fail("has more waiting rows than the tables have")
		return
	}
	p.Frames, p.Stacks = p.Frames[:frames], p.Stacks[:stacks]
	for row, s := range p.Stacks {
		if int(s.Frame) >= frames {
			stored.fail("counts the frame of stack %d as a waiting one", row)
		}
	}
	for _, original := range r.waiting.Stacks {
		if original < 0 || int(original) >= stacks {
			stored.fail("has a waiting stack for %d, which is not a row of stackTable", original)
		}
	}
	for _, process := range p.Processes {
		for _, t := range process.Threads {
			for i, stack := range t.Samples.Stack {
				if int(stack) >= stacks {
					t.Samples.Stack[i] = r.waiting.Stacks[int(stack)-stacks]
				}
			}
		}
	}
}
