package validate

import (
	"maps"
	"math"
	"strconv"
)

func (c *checker) checkThreads() {
	ids, mains := seen{}, seen{}
	for _, t := range c.threads {
		t.required(kinds{"name": text, "isMainThread": flag, "processType": text, "pausedRanges": array})
		t.optional(kinds{"processName": text, "showMarkersInTimeline": flag, "usedInnerWindowIDs": array})
		for _, key := range []string{"stringArray", "stackTable", "frameTable", "funcTable", "resourceTable", "nativeSymbols"} {
			t.get("name").require(ruleMembers, !t.has(key), "is a thread with its own "+key)
		}
		pid, tid := t.get("pid"), t.get("tid")
		checkPID(pid)
		id, ok := tid.value.(string)
		if !ok {
			id = strconv.FormatInt(tid.whole(), 10)
		}
		ids.add(ruleThreads, tid, pid.value, id)
		if t.get("isMainThread").flag() {
			mains.add(ruleThreads, t.get("isMainThread"), pid.value)
		}
		lifetime(t, "processStartupTime", "processShutdownTime")
		lifetime(t, "registerTime", "unregisterTime")
		for _, pause := range t.get("pausedRanges").list() {
			pause.required(kinds{"startTime": orNull(number), "endTime": orNull(number)})
			pause.get("reason").oneOf(ruleTypes, "profiler-paused", "collecting")
		}
		c.checkSamples(t.get("samples"))
		c.checkMarkers(t.get("markers"))
	}
}

func checkPID(pid node) {
	_, ok := pid.value.(string)
	pid.require(ruleThreads, ok, "is not a string")
}

func lifetime(n node, startKey, endKey string) {
	start, end := n.get(startKey).number(), n.get(endKey)
	end.require(ruleThreads, end.null() || end.number() >= start, "is before "+startKey)
}

func (c *checker) checkSamples(samples node) {
	columns := samples.among(kinds{"eventDelay": orNull(number), "threadCPUDelta": orNull(number)})
	columns["stack"] = orNull(index(c.stacks))
	if !samples.get("weight").null() {
		columns["weight"] = number
	}
	t := timedTable(samples, columns, "weight", "weightType")
	samples.get("weightType").oneOf(ruleUnits, "samples", "tracing-ms", "bytes")
	if samples.has("threadCPUDelta") && !c.meta.has("sampleUnits") {
		fail(ruleUnits, "%s has CPU deltas, and meta has no sampleUnits", samples.path)
	}
	for _, delta := range t.columns["threadCPUDelta"] {
		delta.require(ruleUnits, delta.null() || delta.number() >= 0, "is negative")
	}
}

// timedTable checks a table that also has a column of times, in either form.
func timedTable(n node, columns kinds, extra ...string) table {
	times := n.among(kinds{"time": number, "timeDeltas": number})
	if len(times) != 1 {
		fail(ruleTimes, "%s must have exactly one of time and timeDeltas", n.path)
	}
	maps.Copy(columns, times)
	t := n.table(columns, extra...)
	for row, at := range t.columns["time"] {
		at.require(ruleTimes, row == 0 || at.number() >= t.at("time", row-1).number(), "goes back in time")
	}
	sum := 0.0
	for row, delta := range t.columns["timeDeltas"] {
		sum += delta.number()
		delta.require(ruleTimes, row == 0 || delta.number() >= 0, "goes back in time")
		delta.require(ruleTimes, !math.IsInf(sum, 0), "makes the time infinite")
	}
	return t
}

func (c *checker) checkCounter(counter node) {
	counter.required(kinds{
		"name": text, "category": text, "description": text, "pid": checkPID, "mainThreadIndex": index(len(c.threads)),
	})
	members := []string{"name", "category", "description", "pid", "mainThreadIndex", "samples", "skink"}
	if c.version == 60 && !counter.has("display") { // the upgrade to version 62 keeps one that is there
		counter.only(append(members, "color")...)
		counter.optional(kinds{"color": text})
	} else {
		counter.only(append(members, "display")...)
		display := counter.get("display")
		display.required(kinds{
			"unit": text, "color": text, "markerSchemaLocation": orNull(text), "sortWeight": number, "label": text, "tooltipRows": array,
		})
		display.get("graphType").oneOf(ruleUnits, "line-accumulated", "line-rate")
	}
	samples := counter.get("samples")
	columns := samples.among(kinds{"number": number})
	columns["count"] = number
	timedTable(samples, columns)
}
