package viewer

import (
	"cmp"
	"slices"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/calltree"
)

type namedFunction struct {
	ID       calltree.FunctionID `json:"fn"`
	Name     string              `json:"name"`
	Lib      profile.LibID       `json:"lib"`
	Module   string              `json:"module"`
	File     string              `json:"file"`
	Category profile.Category    `json:"category"`
	Label    bool                `json:"label"`
}

type times struct {
	Self  float64 `json:"self"`
	Total float64 `json:"total"`
}

type timedFunction struct {
	namedFunction
	times
}

func (s *subject) function(id calltree.FunctionID) namedFunction {
	f := &s.plain.Functions[id]
	described := namedFunction{id, f.Name, f.Lib, "", f.File, cmp.Or(f.Category, profile.CategoryOther), f.Label}
	if f.Lib != profile.None {
		described.Module = s.profile.Libs[f.Lib].Name
	}
	return described
}

func (r *result) times(t calltree.Times) times {
	return times{r.Measure.Number(t.Self), r.Measure.Number(t.Total)}
}

func (r *result) timedFunction(f calltree.FunctionTimes) timedFunction {
	return timedFunction{r.subject.function(f.Function), r.times(f.Times)}
}

func (r *result) sortByTotal() []calltree.FunctionTimes {
	all := slices.Clone(r.bySelf())
	slices.SortStableFunc(all, func(a, b calltree.FunctionTimes) int { return cmp.Compare(b.Total, a.Total) })
	return all
}

type functionsReply struct {
	Total     float64         `json:"total"`
	Count     int             `json:"count"`
	Functions []timedFunction `json:"functions"`
}

func (v *Viewer) functions(q *query) functionsReply {
	r := v.result(v.selection(q))
	all := r.bySelf()
	if q.choice("sort", "self", "total") == 1 {
		all = r.byTotal()
	}
	return functionsReply{r.Measure.Number(r.Total), len(all), list(page(q, all), r.timedFunction)}
}

type neighboursReply struct {
	Function timedFunction   `json:"function"`
	Callers  []timedFunction `json:"callers"`
	Callees  []timedFunction `json:"callees"`
}

func (v *Viewer) neighbours(q *query) neighboursReply {
	own := calltree.FunctionTimes{Function: v.functionID(q, "fn", q.values.Get("fn"))}
	r := v.result(v.selection(q))
	if i := slices.IndexFunc(r.bySelf(), func(f calltree.FunctionTimes) bool { return f.Function == own.Function }); i >= 0 {
		own = r.bySelf()[i]
	}
	callers, callees := r.Neighbours(own.Function)
	return neighboursReply{
		Function: r.timedFunction(own),
		Callers:  list(callers[:min(len(callers), maxLimit)], r.timedFunction),
		Callees:  list(callees[:min(len(callees), maxLimit)], r.timedFunction),
	}
}

type namesReply struct {
	Functions []namedFunction `json:"functions"`
}

func (v *Viewer) names(q *query) namesReply {
	return namesReply{list(v.functionIDs(q, "fn", q.values.Get("fn"), ","), v.function)}
}
