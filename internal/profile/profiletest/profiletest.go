// Package profiletest builds profiles from text, for tests.
package profiletest

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/profile"
)

// Parse builds a profile with an interval of a millisecond from lines like these:
//
//	process 10 app
//	thread 11 worker
//	main;parse 3
//	main{file=a.c line=7};peek{inline};read{lib=libc.so addr=0x40} 1.5 blocked
//	- 2 runnable
//
// A sample is a stack, outermost first or "-" for none, then its weight in
// milliseconds, then its state unless it is running. A thread's samples follow
// one another from time 0. Without a "process" or "thread" line they go to
// process 1, "app", and its main thread.
//
// A frame's attributes are lib (default "app"), file, line, addr, symbol (the
// start of its symbol) and inline. A name in square brackets is a label.
func Parse(t testing.TB, text string) *profile.Profile {
	t.Helper()
	p := parser{Builder: profile.NewBuilder()}
	p.Profile.Meta = profile.Meta{Product: "app", Start: time.Unix(1e9, 0), Interval: time.Millisecond, Symbolicated: true}
	for line := range strings.Lines(text) {
		if err := p.line(strings.TrimSpace(line)); err != nil {
			t.Fatalf("profile line %q: %v", line, err)
		}
	}
	return p.Profile
}

type parser struct {
	*profile.Builder
	process *profile.Process
	thread  *profile.Thread
}

func (p *parser) line(line string) error {
	keyword, rest, _ := strings.Cut(line, " ")
	switch keyword {
	case "":
		return nil
	case "process", "thread":
		number, name, _ := strings.Cut(rest, " ")
		id, err := strconv.Atoi(number)
		if keyword == "process" {
			p.startProcess(id, name)
		} else {
			p.startThread(id, name)
		}
		return err
	}
	return p.sample(line)
}

func (p *parser) startProcess(pid int, name string) {
	p.process, p.thread = &profile.Process{PID: pid, Name: name}, nil
	p.Profile.Processes = append(p.Profile.Processes, p.process)
}

func (p *parser) currentProcess() *profile.Process {
	if p.process == nil {
		p.startProcess(1, "app")
	}
	return p.process
}

func (p *parser) startThread(tid int, name string) {
	process := p.currentProcess()
	p.thread = &profile.Thread{TID: tid, Name: name}
	process.Threads = append(process.Threads, p.thread)
}

func (p *parser) sample(line string) error {
	state := profile.Running
	if rest, ok := strings.CutSuffix(line, " blocked"); ok {
		line, state = rest, profile.Blocked
	} else if rest, ok := strings.CutSuffix(line, " runnable"); ok {
		line, state = rest, profile.Runnable
	}
	space := strings.LastIndexByte(line, ' ')
	weight, err := time.ParseDuration(line[space+1:] + "ms")
	if space < 0 || err != nil {
		return errors.New("want a stack and its milliseconds")
	}
	stack, err := p.stack(strings.TrimSpace(line[:space]))
	if err != nil {
		return err
	}
	if process := p.currentProcess(); p.thread == nil {
		p.startThread(process.PID, process.Name)
	}
	p.thread.End += weight
	p.thread.Samples.Append(p.thread.End, stack, profile.Amount(weight), state)
	p.process.End = max(p.process.End, p.thread.End)
	p.Profile.Meta.Duration = max(p.Profile.Meta.Duration, p.thread.End)
	return nil
}

func (p *parser) stack(text string) (profile.StackID, error) {
	stack := profile.StackID(profile.None)
	if text == "-" {
		return stack, nil
	}
	var caller profile.Frame
	for text := range strings.SplitSeq(text, ";") {
		if strings.HasPrefix(text, "[") {
			stack = p.Stack(stack, p.Label(text, profile.CategoryOther))
			continue
		}
		frame, err := p.frame(text, caller)
		if err != nil {
			return stack, err
		}
		stack, caller = p.Stack(stack, p.Frame(frame)), frame
	}
	return stack, nil
}

func (p *parser) frame(text string, caller profile.Frame) (profile.Frame, error) {
	name, list, _ := strings.Cut(strings.TrimSuffix(text, "}"), "{")
	attributes := map[string]string{}
	for attribute := range strings.FieldsSeq(list) {
		key, value, _ := strings.Cut(attribute, "=")
		attributes[key] = value
	}
	libName := cmp.Or(attributes["lib"], "app")
	lib := p.Lib(profile.Lib{
		Name: libName, Path: "/lib/" + libName, DebugName: libName, DebugPath: "/lib/" + libName,
		DebugID: fmt.Sprintf("%032X0", crc32.ChecksumIEEE([]byte(libName))), Symbols: profile.SymbolsDebugInfo,
	})
	frame := profile.Frame{
		Func:     p.Func(profile.Func{Name: name, Lib: lib, File: attributes["file"]}),
		Symbol:   profile.None,
		Category: profile.CategoryUser,
	}
	for key, value := range attributes {
		number, err := strconv.ParseUint(value, 0, 32)
		switch key {
		case "lib", "file":
			continue
		case "inline":
			frame.InlineDepth = caller.InlineDepth + 1
			continue
		case "line":
			frame.Line = uint32(number)
		case "addr":
			frame.Address = addr.Rel(number)
		case "symbol":
			frame.Symbol = p.Symbol(profile.Symbol{Lib: lib, Start: addr.Rel(number), Name: name})
		default:
			return frame, fmt.Errorf("unknown attribute %q", key)
		}
		if err != nil {
			return frame, err
		}
	}
	return frame, nil
}
