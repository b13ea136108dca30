package firefox

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/profile"
)

// Other writers repeat rows, and before version 60 each thread has tables of its own.
// So their tables are read into the profile, moved from there to a Builder, and come back at the end.

// internLibs returns each lib's row in the Builder.
func (r *reader) internLibs(libs []profile.Lib) []profile.LibID {
	byID, folder := map[string]profile.Lib{}, ""
	for _, l := range libs {
		if l.Name != "" && l.DebugID != "" {
			byID[l.DebugID] = l
		}
		if l.Name == "libxul.so" {
			folder = path.Dir(l.Path)
		}
	}
	rows := make([]profile.LibID, len(libs))
	for i, l := range libs {
		// Firefox may leave its executable nameless. Another process can know it; else it is usually named as its folder is.
		if named, ok := byID[l.DebugID]; l.Name == "" && ok {
			l = named
		} else if l.Name == "" && l.Path == "" && folder != "" {
			l.Name = path.Base(folder)
			l.DebugName, l.Path = l.Name, path.Join(folder, l.Name)
		}
		rows[i] = r.b.Lib(l)
	}
	return rows
}

// internTables moves the tables that were read last, and returns the new row of each stack.
func (r *reader) internTables() []profile.StackID {
	if r.err != nil {
		return nil
	}
	p := r.p
	frames := make([]profile.Frame, len(p.Frames))
	for i, f := range p.Frames {
		fn := p.Funcs[f.Func]
		if r.frameLibs != nil {
			fn.Lib = r.frameLibs[i]
		}
		if fn.Lib == profile.None {
			f.Symbol, f.Address = profile.None, 0
		} else {
			fn.Lib = r.libRows[fn.Lib]
		}
		if f.Symbol != profile.None {
			symbol := p.Symbols[f.Symbol]
			symbol.Lib = r.libRows[symbol.Lib]
			f.Symbol = r.b.Symbol(symbol)
		} else if fn.Lib != profile.None && strings.HasPrefix(fn.Name, "0x") {
			fn.Name = f.Address.String() // as an unnamed frame is called here
		}
		f.Func = r.b.Func(fn)
		frames[i] = f
	}
	rows, depths := make([]profile.StackID, len(p.Stacks)), make([]uint8, len(p.Stacks))
	for i, s := range p.Stacks {
		caller, f := profile.StackID(profile.None), frames[s.Frame]
		if s.Caller != profile.None {
			caller, depths[i] = rows[s.Caller], depths[s.Caller]
		}
		// Later versions say only that a frame is inlined. A label may stand between it and its caller.
		if f.InlineDepth > 0 && caller != profile.None {
			f.InlineDepth = min(depths[i], math.MaxUint8-1) + 1
		} else {
			f.InlineDepth = 0
		}
		if r.b.Profile.Funcs[f.Func].Lib != profile.None {
			depths[i] = f.InlineDepth
		}
		rows[i] = r.b.Stack(caller, r.b.Frame(f))
	}
	return rows
}

func (r *reader) renumber(t *profile.Thread, rows []profile.StackID) {
	if r.err != nil {
		return
	}
	t.RenumberStacks(func(old profile.StackID) profile.StackID {
		if old == profile.None {
			return profile.None
		}
		return rows[old]
	})
}

// completeForeign fills in what other writers leave open.
func (r *reader) completeForeign(sawCPUTime bool) {
	p, built := r.p, r.b.Profile
	p.Libs, p.Symbols, p.Funcs, p.Frames, p.Stacks = built.Libs, built.Symbols, built.Funcs, built.Frames, built.Stacks
	r.noteUnmeasured()
	end := &p.Meta.Duration
	for t := range p.Threads() {
		if t.Samples.Len() > 0 {
			*end = max(*end, slices.Max(t.Samples.Time))
		}
		if !sawCPUTime { // the writer measured none, and wrote zeros
			clear(t.Samples.State)
		}
	}
	for _, process := range p.Processes {
		process.End = cmp.Or(process.End, max(*end, process.Start))
		for _, t := range process.Threads {
			t.End = cmp.Or(t.End, max(process.End, t.Start))
		}
	}
}
