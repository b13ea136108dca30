package pprof

import (
	"cmp"
	"encoding/binary"
	"slices"

	proto "github.com/google/pprof/profile"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

// tables fills an export's mappings, functions and locations.
type tables struct {
	p         *profile.Profile
	out       *proto.Profile
	functions map[profile.FuncID]*proto.Function
	locations map[string]*proto.Location // by their frames' rows
}

// newTables gives each Lib one mapping, where the first process to load it had it, so that processes share locations.
func newTables(p *profile.Profile, out *proto.Profile) *tables {
	for i, lib := range p.Libs {
		// The Has flags keep pprof from naming the frames again, perhaps from another build.
		out.Mapping = append(out.Mapping, &proto.Mapping{
			ID: uint64(i + 1), File: cmp.Or(lib.Path, lib.Name), BuildID: lib.CodeID,
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		})
	}
	for _, process := range p.Processes {
		for _, m := range process.Mappings {
			if to := out.Mapping[m.Lib]; to.Limit == 0 {
				to.Start, to.Limit = uint64(m.Base), uint64(m.End)
			}
		}
	}
	for _, m := range out.Mapping {
		if m.Limit == 0 {
			m.Start, m.Limit = m.ID<<32, (m.ID+1)<<32
		}
	}
	return &tables{p, out, map[profile.FuncID]*proto.Function{}, map[string]*proto.Location{}}
}

// stack turns frames, outermost first, into locations, innermost first. A function and those inlined into it share one.
func (t *tables) stack(frames []profile.FrameID) (stack []*proto.Location) {
	if len(frames) == 0 {
		return []*proto.Location{t.location(nil)}
	}
	for end, start := len(frames), len(frames)-1; start >= 0; start-- {
		if start == 0 || !t.p.InlinedInto(frames[start], frames[start-1]) {
			stack, end = append(stack, t.location(frames[start:end])), start
		}
	}
	return stack
}

func (t *tables) location(chain []profile.FrameID) *proto.Location {
	key := make([]byte, 0, 64)
	for _, id := range chain {
		key = binary.LittleEndian.AppendUint32(key, uint32(id))
	}
	if l := t.locations[string(key)]; l != nil {
		return l
	}
	l := &proto.Location{ID: uint64(len(t.out.Location) + 1)}
	t.locations[string(key)], t.out.Location = l, append(t.out.Location, l)
	if len(chain) == 0 {
		l.Line = []proto.Line{{Function: t.function(profile.None)}}
	}
	for _, id := range slices.Backward(chain) {
		frame := t.p.Frames[id]
		l.Line = append(l.Line, proto.Line{Function: t.function(frame.Func), Line: int64(frame.Line)})
		if lib := t.p.Funcs[frame.Func].Lib; lib != profile.None {
			l.Mapping = t.out.Mapping[lib]
			l.Address = l.Mapping.Start + uint64(frame.Address)
			l.Mapping.Limit = max(l.Mapping.Limit, l.Address+1)
		}
	}
	return l
}

// function leaves SystemName empty: pprof cuts the parameters off a name that equals it.
func (t *tables) function(id profile.FuncID) *proto.Function {
	f := t.functions[id]
	if f == nil {
		f = &proto.Function{ID: uint64(len(t.out.Function) + 1), Name: calltree.NoStack}
		if id != profile.None {
			from := t.p.Funcs[id]
			f.Name, f.Filename, f.StartLine = from.Name, from.File, int64(from.Line)
		}
		t.functions[id], t.out.Function = f, append(t.out.Function, f)
	}
	return f
}
