package format

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/skink-profiler/skink/internal/profile/profiletest"
	"github.com/skink-profiler/skink/test/testenv/profilercli"
)

func TestFirefoxProfilerFindsTheSplit(t *testing.T) {
	// The second process is an exec, so its PID and its TID need suffixes.
	path := save(t, "profile.json.gz", profiletest.Parse(t, `
		process 7 sh
		execve 1
		process 7 app
		main;parse{addr=0x110 symbol=0x100};peek{addr=0x110 symbol=0x100 inline} 6
		main;parse{addr=0x120 symbol=0x100} 2.5
		main;read{lib=libc.so} 0.25
		main;read{lib=libc.so} 10 blocked
		main;parse{addr=0x110 symbol=0x100};peek{addr=0x110 symbol=0x100 inline} 1.125 runnable
		[incomplete stack];parse 1
	`))
	node := func(name string, total, self float64, children ...*profilercli.Node) *profilercli.Node {
		return &profilercli.Node{Name: name, Total: total, Self: self, Children: children}
	}
	want := node("<root>", 20.875, 0,
		node("main", 19.875, 0,
			node("read", 10.25, 10.25),
			node("parse", 9.625, 2.5, node("peek", 7.125, 7.125))),
		node("[incomplete stack]", 1, 0, node("parse", 1, 1)))
	got := profilercli.CallTree(t, path, 1)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if self, total := got.Sum("parse"); self != 3.5 || total != 10.625 {
		t.Errorf("parse has self %v and total %v, want 3.5 and 10.625", self, total)
	}
}
