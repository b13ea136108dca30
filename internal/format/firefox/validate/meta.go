package validate

import (
	"regexp"
	"slices"
	"strings"
)

var (
	colors = []string{
		"transparent", "purple", "green", "orange", "yellow", "lightblue", "blue",
		"brown", "magenta", "red", "lightred", "darkgrey", "grey",
	}
	breakpadID = regexp.MustCompile(`^[0-9A-F]{32}[0-9A-Fa-f]{1,8}$`)
	// Mach-O's and PE's code IDs are written in capitals, and a PE's debug name is not its name.
	buildID = regexp.MustCompile(`^([0-9a-f]{2})+$`)
)

func (c *checker) checkMeta() {
	m := c.meta
	m.required(kinds{
		"version": count, "interval": number, "startTime": number, "product": text, "processType": count,
		"stackwalk": index(2),
	})
	m.optional(kinds{
		"symbolicated": flag, "usesOnlyOneStackType": flag, "sourceCodeIsNotOnSearchfox": flag,
		"profilingStartTime": number, "profilingEndTime": number, "logicalCPUs": count,
		"oscpu": text, "platform": text, "abi": text, "arguments": text, "CPUName": text, "importedFrom": text,
	})
	m.get("interval").require(ruleUnits, m.get("interval").number() > 0, "is not positive")
	if m.has("profilingStartTime") && m.has("profilingEndTime") {
		lifetime(m, "profilingStartTime", "profilingEndTime")
	}
	if m.has("sampleUnits") {
		units := m.get("sampleUnits")
		units.get("time").oneOf(ruleUnits, "ms")
		units.get("eventDelay").oneOf(ruleUnits, "ms")
		units.get("threadCPUDelta").oneOf(ruleUnits, "ns", "\u00b5s", "variable CPU cycles")
	}
	for _, thread := range append(m.optionalList("initialVisibleThreads"), m.optionalList("initialSelectedThreads")...) {
		thread.index(len(c.threads))
	}
}

func (c *checker) checkCategories() {
	c.categories = c.meta.get("categories").list()
	grey := false
	for _, category := range c.categories {
		category.get("name").text()
		category.get("color").oneOf(ruleCategories, colors...)
		grey = grey || category.get("color").text() == "grey"
		names := category.get("subcategories").list()
		category.require(ruleCategories, len(names) > 0, "has no subcategory")
		for _, name := range names {
			name.text()
		}
	}
	c.meta.get("categories").require(ruleCategories, grey, "has no grey one")
}

func (c *checker) checkLibs() {
	unique := seen{}
	for _, lib := range c.libs {
		lib.required(kinds{
			"arch": text, "name": text, "path": text, "debugName": text, "debugPath": text,
			"breakpadId": text, "codeId": orNull(text),
		})
		id, debugName := lib.get("breakpadId"), lib.get("debugName").text()
		unique.add(ruleUnique, lib, debugName, id.text())
		if id.text() == "" {
			continue
		}
		id.require(ruleIDs, breakpadID.MatchString(id.text()), "is not 33 to 40 hexadecimal digits")
		if code, _ := lib.get("codeId").value.(string); buildID.MatchString(code) && debugName == lib.get("name").text() {
			id.require(ruleIDs, slices.Contains(debugIDs(code), id.text()), "does not follow from the code ID "+code)
		}
	}
}

// debugIDs returns what an ELF build ID gives in a little-endian file, and in a big-endian one.
func debugIDs(buildID string) []string {
	guid := strings.ToUpper(buildID + strings.Repeat("0", 32))[:32]
	swapped := ""
	for _, i := range []int{3, 2, 1, 0, 5, 4, 7, 6} {
		swapped += guid[2*i : 2*i+2]
	}
	return []string{swapped + guid[16:] + "0", guid + "0"}
}
