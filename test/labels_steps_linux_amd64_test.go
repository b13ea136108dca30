package test

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/stack/labels"
	"github.com/skink-profiler/skink/internal/unwind"
	"github.com/skink-profiler/skink/test/steptest"
)

const alphabet = 26

// The programs have no debug information, and are linked at fixed addresses so that their account can be found.
func TestLabelsAtEveryInstruction(t *testing.T) {
	t.Parallel()
	for line, a := range map[string]arch.Arch{
		"gcc -O0": arch.AMD64,
		"gcc -O2 -DEXITS -Wl,--no-as-needed -lgcc_s": arch.AMD64,
		"gcc -O3 -flto -fcf-protection":              arch.AMD64,
		"g++ -x c++ -O2":                             arch.AMD64,
		"clang -Os":                                  arch.AMD64,
		"clang++ -x c++ -O2":                         arch.AMD64,
		"i686-linux-gnu-gcc -O2 -static":             arch.I386,

		"aarch64-linux-gnu-gcc -O2":           arch.ARM64,
		"arm-linux-gnueabihf-gcc -O2 -mthumb": arch.ARM,
		"arm-linux-gnueabihf-gcc -O2 -marm":   arch.ARM,
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			path := compileLabelled(t, line+" -no-pie -pthread -Wl,-z,now", "labels_steps.c")
			c := labelChecker{t: t, account: symbolAddress(t, path, "account"), readers: map[*object.File]*labels.Binary{}, told: map[addr.Runtime]bool{}}
			c.stepper = startStepping(t, a, path)
			if err := steptest.Walks(a, c.stepper, c.check); err != nil {
				t.Fatal(err)
			}
			t.Logf("%d instructions, %d labels", c.steps, c.seen)
			if c.seen < 2000 {
				t.Errorf("only %d labels were seen", c.seen)
			}
		})
	}
}

func startStepping(t *testing.T, a arch.Arch, path string) steptest.Stepper {
	t.Helper()
	var program interface {
		steptest.Stepper
		SkipLoader() error
	}
	if a == arch.ARM || a == arch.ARM64 {
		program = steptest.Emulate(t, a, path)
	} else {
		tracee, err := steptest.Start(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(tracee.Close)
		program = tracee
	}
	if err := program.SkipLoader(); err != nil {
		t.Fatal(err)
	}
	return program
}

func symbolAddress(t *testing.T, path, name string) addr.Runtime {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	all, _ := file.Symbols()
	i := slices.IndexFunc(all, func(s elf.Symbol) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("%s has no symbol %s", path, name)
	}
	return addr.Runtime(all[i].Value)
}

type labelChecker struct {
	t           *testing.T
	stepper     steptest.Stepper
	account     addr.Runtime
	readers     map[*object.File]*labels.Binary
	told        map[addr.Runtime]bool
	steps, seen int
}

func (c *labelChecker) check(frames []unwind.Frame, end unwind.End, mem *unwind.Memory) {
	var found []labels.Label
	var pcs []addr.Runtime
	for i, f := range frames {
		file := f.Region.Owner.(*object.File)
		if _, opened := c.readers[file]; !opened {
			c.readers[file] = labels.Open(module.New(file, nil))
		}
		if reader := c.readers[file]; reader != nil {
			found, pcs = reader.Append(found, frames[i:], mem), append(pcs, f.PC)
		}
	}
	var got []string
	for _, label := range slices.Backward(found) {
		got = append(got, label.Name)
	}
	c.steps, c.seen = c.steps+1, c.seen+len(got)

	var account [2 * alphabet]byte
	c.stepper.Read(c.account, account[:])
	must, may := spell(account[:alphabet]), spell(account[alphabet:])
	right := isSubsequence(got, may) && (end != unwind.Whole || isSubsequence(must, got))
	if !right && len(pcs) > 0 && !c.told[pcs[0]] && len(c.told) < 10 {
		c.told[pcs[0]] = true
		c.t.Errorf("at %v the labels are %q; %q must be there and %q may", pcs, got, strings.Join(must, ""), strings.Join(may, ""))
	}
}

func spell(counts []byte) (names []string) {
	for i, n := range counts {
		names = append(names, slices.Repeat([]string{string(rune('a' + i))}, int(n))...)
	}
	return names
}

func isSubsequence(part, whole []string) bool {
	for _, name := range whole {
		if len(part) > 0 && part[0] == name {
			part = part[1:]
		}
	}
	return len(part) == 0
}
