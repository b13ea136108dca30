//go:build linux

package symbolapi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestChangedFilesGiveNoFalseNames(t *testing.T) {
	f := newFixture(t)
	original, err := os.ReadFile(f.binary)
	must(t, err)
	other, err := os.ReadFile(testenv.Compile(t, "lib.so", "gcc", "-g", "-O2", "-shared", "-nostdlib", "-Donly=another_build", f.source))
	must(t, err)
	now := time.Now()
	f.modules.now = func() time.Time { return now }
	for _, content := range [][]byte{other, original[:100], nil} {
		f.want("/symbolicate/v5", f.job("lib.so"), `"function":"only"`)
		must(t, os.WriteFile(f.binary, content, 0o755))
		f.want("/symbolicate/v5", f.job("lib.so"), `":false`, "was not used")
		must(t, os.WriteFile(f.binary, original, 0o755))
		f.want("/symbolicate/v5", f.job("lib.so"), `":false`) // the miss is remembered
		now = now.Add(2 * missMemory)
	}

	err = f.modules.use(t.Context(), moduleKey{name: "lib.so", id: debugID}, func(m *module.Module) error {
		must(t, os.Truncate(f.binary, 0))
		return fmt.Errorf("read %d", m.File.BytesAt(addr.File(f.at))[0])
	})
	if err == nil || err.Error()[:6] != "lib.so" {
		t.Errorf("a file that shrinks in use gives %v; want it looked for again", err)
	}
}

func TestDroppedModulesCloseAfterTheirLastUser(t *testing.T) {
	f := newFixture(t)
	var mu sync.Mutex
	var opened []*module.Module
	c := newCache(func(w locate.Build) (*module.Module, error) {
		m, err := f.files.Module(locate.Build{Name: "lib.so", ID: w.ID})
		mu.Lock()
		defer mu.Unlock()
		opened = append(opened, m)
		return m, err
	})
	c.found.maxBytes = 1 // room for one module
	use := func(name int, during func()) {
		err := c.use(t.Context(), moduleKey{name: fmt.Sprint(name), id: debugID}, func(m *module.Module) error {
			during()
			if got := m.Resolve(addr.File(f.at)).Real().Function; got != "only" {
				return fmt.Errorf("the function is %q", got)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for i := range 20 {
				use((client+i)%3, func() { use(3, func() {}) })
			}
		})
	}
	clients.Wait()
	countOpen := func() (n int) {
		for _, m := range opened {
			if m.File.Bytes() != nil {
				n++
			}
		}
		return n
	}
	before := countOpen()
	use(4, c.close)
	if after := countOpen(); before != 1 || after != 0 || len(opened) < 5 {
		t.Errorf("of %d modules, %d were left open, and %d after closing", len(opened), before, after)
	}
}

func TestSlowLoadHoldsUpOnlyItsOwnClients(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	finish, slowLoads, absent := make(chan struct{}), 0, errors.New("absent")
	c := newCache(func(w locate.Build) (*module.Module, error) {
		if w.DebugName == "slow" {
			slowLoads++
			giveUp()
			<-finish
		}
		return nil, absent
	})
	for _, name := range []string{"slow", "wanted by nobody"} {
		if err := c.use(ctx, moduleKey{name: name, id: debugID}, nil); !errors.Is(err, context.Canceled) || len(c.entries) != 1 {
			t.Errorf("a client that has given up gets %v, and %d loads were started", err, len(c.entries))
		}
	}
	for i := range maxMisses + 10 {
		if err := c.use(t.Context(), moduleKey{name: fmt.Sprint(i), id: debugID}, nil); !errors.Is(err, absent) {
			t.Fatal(err)
		}
	}
	c.now = func() time.Time { return time.Time{} }
	close(finish)
	if err := c.use(t.Context(), moduleKey{name: "slow", id: debugID}, nil); !errors.Is(err, absent) || slowLoads != 1 || len(c.entries) != maxMisses {
		t.Errorf("%v after %d loads, with %d entries", err, slowLoads, len(c.entries))
	}
}
