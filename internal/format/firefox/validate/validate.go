// Package validate checks a processed Firefox profile against the rules in
// docs/reference/format.md, far more strictly than the Firefox Profiler's loader does.
//
// Only tests import it. It imports nothing of skink's, so that it shares no
// mistake with the reader or the writer.
package validate

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"
)

// Rule numbers a rule as docs/reference/format.md does.
type Rule int

const (
	ruleMembers Rule = iota + 1
	ruleTypes
	ruleIndices
	rulePrefix
	ruleCategories
	ruleInlining
	ruleAddresses
	ruleUnique
	ruleIDs
	ruleTimes
	ruleUnits
	ruleMarkers
	ruleThreads
)

// Violation is the first place where a profile breaks a rule.
type Violation struct {
	Rule   Rule
	Detail string
}

func (v *Violation) Error() string { return fmt.Sprintf("rule %d: %s", v.Rule, v.Detail) }

// File checks a stored profile, gzipped or plain.
func File(path string) error {
	data, err := os.ReadFile(path)
	if err == nil && bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		var r io.Reader
		if r, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, err = io.ReadAll(r)
		}
	}
	if err == nil {
		err = JSON(data)
	}
	if err != nil {
		return fmt.Errorf("validate %s: %w", path, err)
	}
	return nil
}

// JSON checks a profile's text.
func JSON(data []byte) (err error) {
	if !utf8.Valid(data) {
		return errors.New("not UTF-8")
	}
	var root any
	if err := json.Unmarshal(data, &root); err != nil {
		return err
	}
	// A violation unwinds to here, so each check may rely on all those before it.
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Violation:
			err = r
		default:
			panic(r)
		}
	}()
	check(node{"profile", root})
	return nil
}

func fail(rule Rule, format string, args ...any) {
	panic(&Violation{rule, fmt.Sprintf(format, args...)})
}

// checker holds what later checks look up.
type checker struct {
	version    int
	meta       node
	categories []node
	schemas    map[string]node
	libs       []node
	threads    []node

	strings, stacks int // numbers of rows
}

func check(root node) {
	root.only("meta", "libs", "shared", "threads", "counters", "pages", "profilerOverhead", "skink")
	c := &checker{meta: root.get("meta")}
	version := c.meta.get("preprocessedProfileVersion")
	c.version = version.integer()
	version.require(ruleMembers, c.version == 60 || c.version == 64, "is not 60 or 64")
	c.libs, c.threads = root.get("libs").list(), root.get("threads").list()

	c.checkMeta()
	c.checkCategories()
	c.checkSchemas()
	c.checkLibs()
	c.checkShared(root.get("shared"))
	c.checkThreads()
	for _, counter := range root.optionalList("counters") {
		c.checkCounter(counter)
	}
}
