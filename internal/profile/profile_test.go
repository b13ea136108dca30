package profile_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/skink-profiler/skink/internal/profile"
)

const length = 200 // of a random profile, in nanoseconds

var (
	bytes = profile.Measure{Name: "alloc_space", Unit: profile.Bytes, Period: 512}
	locks = profile.Measure{Name: "lock_wait", Period: 3}
)

// forSeeds calls check with random profiles of three measures. The same seed builds the same profile.
func forSeeds(t *testing.T, check func(t *testing.T, build func() *profile.Profile, at time.Duration)) {
	for seed := range uint64(200) {
		check(t, func() *profile.Profile { return randomProfile(rand.New(rand.NewPCG(seed, 1))) }, time.Duration(seed))
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}

func randomProfile(random *rand.Rand) *profile.Profile {
	b := profile.NewBuilder()
	p := b.Profile
	p.Meta = profile.Meta{Duration: length, Interval: 5, OtherMeasures: []profile.Measure{bytes, locks}, Quality: profile.NewQuality()}
	stack := func() profile.StackID {
		stack := profile.StackID(profile.None)
		for range random.IntN(4) {
			stack = b.Stack(stack, b.Label(fmt.Sprint("f", random.IntN(6)), profile.CategoryUser))
		}
		return stack
	}
	for pid := range 1 + random.IntN(3) {
		process := &profile.Process{PID: pid}
		for tid := range 1 + random.IntN(3) {
			thread := &profile.Thread{TID: 10*pid + tid, End: time.Duration(1 + random.IntN(length))}
			for id := range profile.MeasureID(random.IntN(4)) {
				for at := time.Duration(0); ; {
					weight := 1 + random.IntN(30)
					if at += time.Duration(weight); at > thread.End {
						break
					}
					state := profile.State(random.IntN(3))
					if id == 1 {
						weight, state = random.IntN(1e6)+1, profile.Running
					}
					thread.Table(id).Append(at, stack(), profile.Amount(weight), state)
				}
			}
			thread.Markers = []profile.Marker{{End: thread.End, Payload: &profile.Payload{Stack: stack()}}}
			process.Threads, process.End = append(process.Threads, thread), max(process.End, thread.End)
		}
		p.Processes = append(p.Processes, process)
	}
	return p
}

func spell(p *profile.Profile, stack profile.StackID) (names string) {
	for ; stack != profile.None; stack = p.Stacks[stack].Caller {
		names += p.Funcs[p.Frames[p.Stacks[stack].Frame].Func].Name + "<"
	}
	return names
}

// moment is what a thread did in the nanosecond up to At.
type moment struct {
	Measure, Stack string
	TID            int
	State          profile.State
	At             time.Duration
}

// moments spreads the samples of profiles over single nanoseconds, which no renumbering or cut can change.
func moments(t *testing.T, profiles ...*profile.Profile) map[moment]profile.Amount {
	t.Helper()
	all := map[moment]profile.Amount{}
	for _, p := range profiles {
		if err := p.Check(); err != nil {
			t.Fatal(err)
		}
		for _, process := range p.Processes {
			for _, thread := range process.Threads {
				for id, m := range p.Meta.Measures() {
					s := thread.SamplesOf(profile.MeasureID(id))
					for i, end := range s.Time {
						key := moment{m.Name, spell(p, s.Stack[i]), thread.TID, s.State[i], end}
						if m.Unit != profile.Nanoseconds {
							all[key] += s.Weight[i]
							continue
						}
						for ; key.At > end-time.Duration(s.Weight[i]); key.At-- {
							all[key]++
						}
					}
				}
			}
		}
	}
	return all
}

func same(t *testing.T, want, got any) {
	t.Helper()
	if reflect.DeepEqual(want, got) { // far quicker
		return
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAWindowKeepsJustWhatCameAfterItsStart(t *testing.T) {
	forSeeds(t, func(t *testing.T, build func() *profile.Profile, from time.Duration) {
		p, want := build(), map[moment]profile.Amount{}
		for key, amount := range moments(t, p) {
			if key.At -= from; key.At > 0 {
				want[key] = amount
			}
		}
		p.DropSamplesBefore(from)
		p.DropEnded(from)
		p.StartAt(from)
		same(t, want, moments(t, p))
	})
}

func TestSplittingLosesNothing(t *testing.T) {
	forSeeds(t, func(t *testing.T, build func() *profile.Profile, at time.Duration) {
		rest := build()
		part := rest.SplitOff(at)
		same(t, moments(t, build()), moments(t, part, rest))
		for key := range moments(t, part) {
			if key.At > at {
				t.Errorf("the part up to %v has %+v", at, key)
			}
		}
		for key := range moments(t, rest) {
			whole := key.State == profile.Running && key.Measure != bytes.Name // a sample on a CPU is not divided
			if key.At <= at && !whole {
				t.Errorf("the rest after %v has %+v", at, key)
			}
		}
	})
}

func TestACloneSharesNothingThatChanges(t *testing.T) {
	forSeeds(t, func(t *testing.T, build func() *profile.Profile, at time.Duration) {
		p := build()
		clone := p.Clone()
		same(t, build(), clone)
		clone.Meta.Quality.Lost["samples"]++
		clone.StartAt(at)
		clone.Prefer(2)
		for i := range clone.Funcs {
			clone.Funcs[i].Name = "one"
		}
		clone.MergeEqualRows()
		clone.DropSamplesBefore(at)
		clone.DropEnded(at)
		same(t, build(), p)
	})
}

func TestMergingLeavesEachStackOnce(t *testing.T) {
	forSeeds(t, func(t *testing.T, build func() *profile.Profile, _ time.Duration) {
		p := build()
		for i := range p.Funcs {
			p.Funcs[i].Name = strings.NewReplacer("3", "0", "4", "1").Replace(p.Funcs[i].Name)
		}
		marker := &p.Processes[0].Threads[0].Markers
		want, cause := moments(t, p), spell(p, (*marker)[0].Payload.Stack)
		p.MergeEqualRows()
		same(t, want, moments(t, p))
		same(t, cause, spell(p, (*marker)[0].Payload.Stack))
		seen := map[string]bool{}
		for id := range p.Stacks {
			seen[spell(p, profile.StackID(id))] = true
		}
		same(t, len(p.Stacks), len(seen))
	})
}

func TestPreferringAMeasureOnlyMovesIt(t *testing.T) {
	forSeeds(t, func(t *testing.T, build func() *profile.Profile, _ time.Duration) {
		p := build()
		id, err := p.Meta.FindMeasure("Alloc_Space")
		if err != nil {
			t.Fatal(err)
		}
		p.Prefer(id)
		same(t, bytes, p.Meta.Measure)
		same(t, moments(t, build()), moments(t, p))
	})
}

func TestCheckFindsSamplesOfNoMeasure(t *testing.T) {
	thread := &profile.Thread{}
	thread.Table(1).Append(1, profile.None, 1, profile.Running)
	if p := (profile.Profile{Processes: []*profile.Process{{Threads: []*profile.Thread{thread}}}}); p.Check() == nil {
		t.Error("no error")
	}
}

func TestSizes(t *testing.T) {
	for bytes, want := range map[profile.Amount]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", -5 << 20: "-5.00 MiB", 1<<63 - 1: "8.00 EiB"} {
		same(t, want, bytes.Size())
	}
}
