package firefox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skink-profiler/skink/internal/profile"
)

func (r *reader) threads() {
	byPID := map[string]*profile.Process{}
	sawCPUTime := false
	r.root.get("threads").each(func(v value) {
		stored := v.object()
		if r.layout < sinceSharedTables {
			if r.layout < sinceSharedStrings {
				r.stringArray(stored.get("stringArray"))
			}
			r.tables(stored)
		}
		samples := stored.get("samples").table()
		t := &profile.Thread{
			TID:     leadingNumber(idText(stored.get("tid"))),
			Name:    stored.get("name").string(),
			Start:   stored.get("registerTime").duration(),
			End:     stored.get("unregisterTime").duration(),
			Samples: r.samples(samples),
		}
		r.markers(stored.get("markers"), t)
		if r.own {
			r.placeOwn(t, stored.get("skink").object())
		} else {
			sawCPUTime = r.foreignStates(samples, &t.Samples) || sawCPUTime
			r.renumber(t, r.stackRows)
			r.placeForeign(t, stored, byPID)
		}
		if r.err == nil {
			sortByTime(&t.Samples)
		}
	})
	if !r.own {
		r.completeForeign(sawCPUTime)
	}
}

// idText reads a PID or a TID, which is a number or a string.
func idText(v value) string { return strings.Trim(string(v.text), `"`) }

// leadingNumber drops the suffix that makes an ID unique. An ID that is no number is 0.
func leadingNumber(id string) int {
	whole, _, _ := strings.Cut(id, ".")
	n, _ := parseInt([]byte(whole))
	return int(n)
}

func (r *reader) samples(t table) profile.Samples {
	s := profile.Samples{Stack: make([]profile.StackID, t.rows), State: make([]profile.State, t.rows)}
	t.ints("stack", optionalRowOf("stackTable", len(r.p.Stacks)), func(i int, n int64) { s.Stack[i] = profile.StackID(n) })
	s.Time = t.times()

	one := r.p.Meta.Interval
	switch kind := t.get("weightType").string(); kind {
	case "", "samples":
	case "tracing-ms":
		one = time.Millisecond
	default:
		r.err = fmt.Errorf("its samples are weighted in %.30q, and skink shows only time; open it in the Firefox Profiler", kind)
	}
	if t.get("weight").present() {
		s.Weight = t.durations("weight", newUnit(one))
	} else {
		s.Weight = slices.Repeat([]time.Duration{one}, t.rows)
	}
	return s
}

// placeOwn reads a thread's skink member.
func (r *reader) placeOwn(t *profile.Thread, x object) {
	if stored, states := x.get("state"), t.Samples.State; stored.present() {
		stored.ints(len(states), bounds{0, int64(profile.Runnable), false, "a state"}, func(i int, n int64) { states[i] = profile.State(n) })
	}
	row := profile.None
	if x.get("process").decode(&row); row < 0 || row >= len(r.p.Processes) {
		x.get("process").fail("is not a row of skink.processes")
		return
	}
	r.place(t, r.p.Processes[row])
}

func (r *reader) place(t *profile.Thread, process *profile.Process) {
	process.Threads, r.owners = append(process.Threads, t), append(r.owners, process)
}

func (r *reader) markerStack(v value) profile.StackID {
	row := profile.StackID(profile.None)
	if v.decode(&row); row < profile.None || int(row) >= len(r.p.Stacks)-len(r.waiting.Stacks) {
		v.fail("is not a row of stackTable")
	}
	return row
}

func (r *reader) placeForeign(t *profile.Thread, stored object, byPID map[string]*profile.Process) {
	pid := idText(stored.get("pid"))
	process := byPID[pid]
	if process == nil {
		process = &profile.Process{
			PID:   leadingNumber(pid),
			Start: stored.get("processStartupTime").duration(),
			End:   stored.get("processShutdownTime").duration(),
		}
		byPID[pid] = process
		r.p.Processes = append(r.p.Processes, process)
	}
	var main bool
	if stored.get("isMainThread").decode(&main); main || process.Name == "" {
		process.Name = cmp.Or(stored.get("processName").string(), t.Name)
	}
	r.place(t, process)
}

func sortByTime(s *profile.Samples) {
	if slices.IsSorted(s.Time) {
		return
	}
	order := make([]int, s.Len())
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(s.Time[a], s.Time[b]), a-b) })
	var sorted profile.Samples
	for _, i := range order {
		sorted.Append(s.Time[i], s.Stack[i], s.Weight[i], s.State[i])
	}
	*s = sorted
}
