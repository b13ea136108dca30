package geckostack

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/profile"
)

// Firefox orders labels and native frames by their addresses on the stack, which puts a label before the function
// that pushed it. But its unwinder may have missed that function, so being next proves nothing. Nor does always being
// next: a label's scope often holds a single call. What follows looks for signs that such a scope could not leave.

// callSite is a native frame's address, and the function that it was seen to call.
type callSite struct {
	lib    profile.LibID
	at     addr.Rel
	callee profile.FuncID
}

// witness is what the whole profile says about one label.
type witness struct {
	next, previous profile.FuncID // the first native functions seen around it
	otherNext      bool
	otherPrevious  bool
	sites          map[callSite]bool
}

type evidence struct {
	p      *profile.Profile
	labels map[profile.FuncID]*witness
	bare   map[callSite]bool // calls that were seen with no label in between
	pushed map[profile.FuncID]bool
}

// maxRun bounds the labels that one function is taken to push, and with that the work for a stack.
const maxRun = 64

func (e *evidence) frame(stack profile.StackID) *profile.Frame {
	return &e.p.Frames[e.p.Stacks[stack].Frame]
}

func (e *evidence) function(stack profile.StackID) *profile.Func {
	return &e.p.Funcs[e.frame(stack).Func]
}

// isCall reports whether a stack ends in a real native function.
func (e *evidence) isCall(stack profile.StackID) bool {
	return e.function(stack).Lib != profile.None && e.frame(stack).InlineDepth == 0
}

// labelsBefore returns the labels just before a stack's last frame, innermost first, and what comes before them.
func (e *evidence) labelsBefore(stack profile.StackID) (run []profile.StackID, rest profile.StackID) {
	for rest = e.p.Stacks[stack].Caller; rest != profile.None && e.frame(rest).Pushed && len(run) < maxRun; rest = e.p.Stacks[rest].Caller {
		run = append(run, rest)
	}
	return run, rest
}

// realFunction looks past inlined frames.
func (e *evidence) realFunction(stack profile.StackID) profile.FuncID {
	for e.frame(stack).InlineDepth > 0 && e.p.Stacks[stack].Caller != profile.None {
		stack = e.p.Stacks[stack].Caller
	}
	return e.frame(stack).Func
}

func gather(p *profile.Profile) *evidence {
	e := &evidence{p: p, labels: map[profile.FuncID]*witness{}, bare: map[callSite]bool{}, pushed: map[profile.FuncID]bool{}}
	for row := range p.Stacks {
		if stack := profile.StackID(row); e.isCall(stack) {
			e.hear(stack)
		}
	}
	for label, w := range e.labels {
		// Had the function before it pushed the label, that would always be the same function,
		// and a call of its would be inside the label's scope either always or never.
		notPrevious := w.otherPrevious
		for site := range w.sites {
			notPrevious = notPrevious || e.bare[site]
		}
		e.pushed[label] = notPrevious && !w.otherNext
	}
	return e
}

func (e *evidence) hear(call profile.StackID) {
	callee := e.frame(call).Func
	run, rest := e.labelsBefore(call)
	site, previous := callSite{}, profile.FuncID(profile.None)
	if rest != profile.None && e.function(rest).Lib != profile.None {
		site, previous = callSite{e.function(rest).Lib, e.frame(rest).Address, callee}, e.realFunction(rest)
		if len(run) == 0 {
			e.bare[site] = true
		}
	}
	for _, label := range run {
		w := e.labels[e.frame(label).Func]
		if w == nil {
			w = &witness{next: callee, previous: profile.None, sites: map[callSite]bool{}}
			e.labels[e.frame(label).Func] = w
		}
		w.otherNext = w.otherNext || w.next != callee
		if previous != profile.None {
			w.otherPrevious = w.otherPrevious || w.previous != profile.None && w.previous != previous
			w.previous, w.sites[site] = previous, true
		}
	}
}

// namesAgree reports whether a label starts with a function's name, to which the function may add scopes and parameters.
func namesAgree(label, function string) bool {
	label, _, _ = strings.Cut(label, " ")
	function, _, _ = strings.Cut(strings.ReplaceAll(function, "(anonymous namespace)", ""), "(")
	// One word is too common a method name to count, unless it is the whole name.
	return label != "" && (function == label || strings.Contains(label, "::") && strings.HasSuffix(function, "::"+label))
}
