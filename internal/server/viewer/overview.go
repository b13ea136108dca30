package viewer

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/server"
)

// fixedColors are by profile.Category. Nothing is shown as CategoryInherit.
var fixedColors = [profile.FirstOwnCategory]string{"grey", "grey", "yellow", "orange"}

func (v *Viewer) overview(q *query) any {
	p, meta := v.profile, &v.profile.Meta
	var categories []object
	for id, color := range fixedColors {
		categories = append(categories, object{"name": p.CategoryName(max(profile.Category(id), profile.CategoryOther)), "color": color})
	}
	for _, own := range p.Categories {
		categories = append(categories, object{"name": own.Name, "color": own.Color})
	}

	var samples, threadID, counterID int
	busiest, most := -1, []time.Duration{0, 0}
	describeThread := func(t *profile.Thread) object {
		var sums [profile.Runnable + 1]time.Duration
		for i, state := range t.Samples.State {
			sums[state] += t.Samples.Weight[i]
		}
		if busy := []time.Duration{sums[profile.Running], sums[profile.Blocked] + sums[profile.Runnable]}; slices.Compare(busy, most) > 0 {
			busiest, most = threadID, busy
		}
		samples, threadID = samples+t.Samples.Len(), threadID+1
		return object{
			"id": threadID - 1, "tid": t.TID, "name": t.Name, "start": milliseconds(t.Start), "end": v.endOf(t.End), "markers": len(t.Markers),
			"cpu": v.weight(sums[profile.Running]), "blocked": v.weight(sums[profile.Blocked]), "runnable": v.weight(sums[profile.Runnable]),
		}
	}
	describeCounter := func(c profile.Counter) object {
		counterID++
		return object{"id": counterID - 1, "name": c.Name}
	}
	processes := list(p.Processes, func(process *profile.Process) object {
		return object{
			"pid": process.PID, "name": process.Name, "start": milliseconds(process.Start), "end": v.endOf(process.End),
			"threads": list(process.Threads, describeThread), "counters": list(process.Counters, describeCounter),
		}
	})

	base := "http://" + q.request.Host + v.prefix // which, through a tunnel, is not the address that skink listens on
	return object{
		"product": meta.Product, "command": strings.Join(meta.Command, " "), "sampler": meta.Sampler, "os": meta.OS,
		"duration": milliseconds(v.end), "interval": v.weight(meta.Interval), "unit": cmp.Or(meta.Event.Name, "ms"),
		"samples": samples, "categories": categories, "processes": processes, "busiest": busiest,
		"libs":       list(p.Libs, func(l profile.Lib) object { return object{"name": l.Name} }),
		"quality":    object{"walks": meta.Quality.Walks, "problems": v.problems()},
		"firefoxURL": server.FirefoxProfiler + "/from-url/" + url.QueryEscape(base+"/profile.json") + "/?symbolServer=" + url.QueryEscape(base),
		"baseline":   v.baselineName,
	}
}

func (s *subject) endOf(end time.Duration) float64 {
	if end == profile.Alive {
		end = s.end
	}
	return milliseconds(end)
}
