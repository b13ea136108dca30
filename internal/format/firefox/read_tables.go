package firefox

import (
	"math"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/profile"
)

var (
	anyAddress      = bounds{0, math.MaxUint32, false, "a 32-bit address"}
	optionalAddress = bounds{-1, math.MaxUint32, true, "a 32-bit address"}
	optionalCount   = bounds{-1, math.MaxUint32, true, "a 32-bit number"}
)

func (r *reader) shared() {
	shared := r.root.get("shared").object()
	shared.get("stringArray").each(func(v value) { r.strings = append(r.strings, v.string()) })
	r.symbols(shared.get("nativeSymbols").table())
	r.funcs(shared.get("funcTable").table(), shared.get("resourceTable").table(), shared.get("sources").table())
	r.frames(shared.get("frameTable").table())
	r.stacks(shared.get("stackTable").table())
}

// texts reads a column of string indices.
func (r *reader) texts(t table, name string, set func(row int, s string)) {
	t.ints(name, rowOf("stringArray", len(r.strings)), func(i int, n int64) { set(i, r.strings[n]) })
}

func (r *reader) symbols(t table) {
	rows := make([]profile.Symbol, t.rows)
	t.ints("libIndex", rowOf("libs", len(r.p.Libs)), func(i int, n int64) { rows[i].Lib = profile.LibID(n) })
	t.ints("address", anyAddress, func(i int, n int64) { rows[i].Start = addr.Rel(n) })
	t.ints("functionSize", optionalCount, func(i int, n int64) { rows[i].Size = uint32(max(n, 0)) })
	r.texts(t, "name", func(i int, s string) { rows[i].Name = s })
	r.p.Symbols = rows
}

func (r *reader) funcs(t, resources, sources table) {
	libs := make([]profile.LibID, resources.rows)
	resources.ints("lib", optionalRowOf("libs", len(r.p.Libs)), func(i int, n int64) { libs[i] = profile.LibID(n) })
	files := make([]string, sources.rows)
	r.texts(sources, "filename", func(i int, s string) { files[i] = s })

	rows := make([]profile.Func, t.rows)
	r.texts(t, "name", func(i int, s string) { rows[i].Name = s })
	t.ints("resource", optionalRowOf("resourceTable", len(libs)), func(i int, n int64) {
		if rows[i].Lib = profile.None; n != profile.None {
			rows[i].Lib = libs[n]
		}
	})
	t.ints("source", optionalRowOf("sources", len(files)), func(i int, n int64) {
		if n != profile.None {
			rows[i].File = files[n]
		}
	})
	r.p.Funcs = rows
}

func (r *reader) frames(t table) {
	rows := make([]profile.Frame, t.rows)
	t.ints("func", rowOf("funcTable", len(r.p.Funcs)), func(i int, n int64) { rows[i].Func = profile.FuncID(n) })
	t.ints("address", optionalAddress, func(i int, n int64) {
		if n >= 0 && r.p.Funcs[rows[i].Func].Lib != profile.None {
			rows[i].Address = addr.Rel(n)
		}
	})
	t.ints("nativeSymbol", optionalRowOf("nativeSymbols", len(r.p.Symbols)), func(i int, n int64) { rows[i].Symbol = profile.SymbolID(n) })
	t.ints("line", optionalCount, func(i int, n int64) { rows[i].Line = uint32(max(n, 0)) })
	t.ints("inlineDepth", bounds{0, math.MaxUint8, true, "a depth below 256"}, func(i int, n int64) { rows[i].InlineDepth = uint8(n) })

	known := optionalRowOf("meta.categories", len(r.categories))
	if r.categories == nil {
		known = optionalCount // rows of the Firefox Profiler's built-in list
	}
	t.ints("category", known, func(i int, n int64) {
		switch {
		case n == profile.None:
			rows[i].Category = profile.CategoryInherit
		case r.categories == nil:
			rows[i].Category = profile.CategoryOther
		default:
			rows[i].Category = r.categories[n]
		}
	})
	r.p.Frames = rows
}

func (r *reader) stacks(t table) {
	rows := make([]profile.Stack, t.rows)
	t.ints("frame", rowOf("frameTable", len(r.p.Frames)), func(i int, n int64) { rows[i].Frame = profile.FrameID(n) })
	t.ints("prefix", optionalRowOf("stackTable", t.rows), func(i int, n int64) {
		if n >= int64(i) {
			t.get("prefix").fail("has %d in row %d, which is not an earlier row", n, i)
		}
		rows[i].Caller = profile.StackID(n)
	})
	r.p.Stacks = rows
}
