// Package srcsrv reads the streams in which a PDB says where its sources are kept: srcsrv and Source Link.
//
// They are data. It runs no command, reads no environment variable and does no I/O.
package srcsrv

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrNotListed reports a file that a stream does not know.
	ErrNotListed = errors.New("it is not in the PDB's index of sources")
	// ErrNeedsCommand reports a file that the stream would have a debugger fetch by running a program.
	ErrNeedsCommand = errors.New("the PDB gives no URL for it but a command, and skink runs none")
)

const (
	maxVariables = 10_000
	maxNesting   = 32
	// maxWork bounds the bytes that are read and written to expand one target.
	maxWork = 1 << 20
	// maxFields is the number of the last variable that a file's line sets, VAR10.
	maxFields = 10
)

// URL returns the http or https address of a source file, by a srcsrv stream.
func URL(stream, path string) (string, error) {
	e := expander{variables: map[string]string{}, work: maxWork}
	var section string
	for line := range strings.Lines(strings.TrimPrefix(stream, "\ufeff")) {
		line = strings.TrimSpace(line)
		if heading, ok := strings.CutPrefix(line, "SRCSRV:"); ok {
			section = strings.ToLower(strings.Trim(heading, " -"))
			continue
		}
		switch section {
		case "ini", "variables":
			if name, value, ok := strings.Cut(line, "="); ok {
				e.variables[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
			}
			if len(e.variables) > maxVariables {
				return "", fmt.Errorf("the PDB's srcsrv stream has more than %d variables", maxVariables)
			}
		case "source files":
			if listed, _, _ := strings.Cut(line, "*"); samePath(listed, path) {
				return e.target(strings.SplitN(line, "*", maxFields+1))
			}
		}
	}
	return "", ErrNotListed
}

func withSlashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }

func samePath(a, b string) bool {
	return len(a) == len(b) && strings.EqualFold(withSlashes(a), withSlashes(b))
}

func isHTTP(address string) bool {
	scheme, _, ok := strings.Cut(address, "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// expander replaces %NAME% and %FUNCTION%(ARGUMENT).
type expander struct {
	variables map[string]string // by their names in lower case
	fields    map[string]string // likewise; they are taken as they are
	work      int
}

var errTooInvolved = errors.New("the variables of the PDB's srcsrv stream refer to themselves, or expand to too much")

func (e *expander) target(fields []string) (string, error) {
	e.fields = map[string]string{}
	for i := range maxFields {
		e.fields[fmt.Sprint("var", i+1)] = strings.Join(fields[min(i, len(fields)):min(i+1, len(fields))], "")
	}
	target, _ := e.value("srcsrvtrg", 0)
	switch {
	case e.work < 0:
		return "", errTooInvolved
	case isHTTP(target):
		return withSlashes(target), nil
	case e.variables["srcsrvcmd"] != "":
		return "", ErrNeedsCommand
	}
	return "", fmt.Errorf("the PDB places it at %.200q, which is no http or https URL", target)
}

func (e *expander) value(name string, depth int) (_ string, known bool) {
	name = strings.ToLower(name)
	if field, ok := e.fields[name]; ok {
		return field, true
	}
	text, known := e.variables[name]
	return e.expand(text, depth+1), known
}

// expand gives up, with negative work, past a limit. What is no variable stays, since a URL has % signs of its own.
func (e *expander) expand(text string, depth int) string {
	if e.work -= len(text); depth > maxNesting {
		e.work = -1
	}
	var out strings.Builder
	for text != "" && e.work >= 0 {
		var part string
		part, text = e.next(text, depth)
		if e.work -= len(part); e.work >= 0 {
			out.WriteString(part)
		}
	}
	return out.String()
}

// next expands the first piece of text.
func (e *expander) next(text string, depth int) (part, rest string) {
	if at := strings.IndexByte(text, '%'); at > 0 {
		return text[:at], text[at:]
	}
	name, rest, closed := strings.Cut(text[1:], "%")
	if !closed {
		return text, ""
	}
	if name == "" {
		return "%", rest
	}
	function := strings.ToLower(name)
	if function != "fnvar" && function != "fnbksl" && function != "fnfile" {
		if value, known := e.value(name, depth); known {
			return value, rest
		}
		return "%", text[1:]
	}
	argument, rest := cutArgument(rest)
	switch argument = e.expand(argument, depth+1); function {
	case "fnvar":
		part, _ = e.value(argument, depth)
	case "fnbksl":
		part = strings.ReplaceAll(argument, "/", `\`)
	default:
		part = argument[strings.LastIndexAny(argument, `/\`)+1:]
	}
	return part, rest
}

// cutArgument splits "(a(b))c" into "a(b)" and "c".
func cutArgument(text string) (argument, rest string) {
	if !strings.HasPrefix(text, "(") {
		return "", text
	}
	open := 0
	for i := range len(text) {
		switch text[i] {
		case '(':
			open++
		case ')':
			if open--; open == 0 {
				return text[1:i], text[i+1:]
			}
		}
	}
	return text[1:], ""
}
