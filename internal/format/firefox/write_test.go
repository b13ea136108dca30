package firefox_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/format/firefox"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/profiletest"
)

func TestWhatOtherReadersSee(t *testing.T) {
	var got struct {
		Meta struct {
			Categories                                    []struct{ Name string }
			InitialVisibleThreads, InitialSelectedThreads []int
		}
		Shared struct {
			StackTable struct{ Frame []int }
			FrameTable struct{ Category []int }
		}
		Threads []struct {
			PID, TID     string
			IsMainThread bool
			Samples      struct {
				Stack                  []int
				Weight, ThreadCPUDelta []float64
			}
		}
	}
	p := profiletest.Parse(t, `
		process 7 sh
		thread 7 never sampled
		process 7 app
		main 0.5
		main 30 blocked
		main 2 runnable
		thread 8 worker
		work 1
		thread 8 reused
		work 0.25
	`)
	if err := json.Unmarshal(write(t, p), &got); err != nil {
		t.Fatal(err)
	}
	var ids, categories []string
	for _, thread := range got.Threads {
		ids = append(ids, fmt.Sprint(thread.PID, "/", thread.TID, " ", thread.IsMainThread))
	}
	same(t, []string{"7/7 true", "7.1/7.1 true", "7.1/8 false", "7.1/8.1 false"}, ids)
	same(t, []int{1, 2, 3}, got.Meta.InitialVisibleThreads)
	same(t, []int{2}, got.Meta.InitialSelectedThreads)

	samples := got.Threads[1].Samples
	for _, stack := range samples.Stack {
		categories = append(categories, got.Meta.Categories[got.Shared.FrameTable.Category[got.Shared.StackTable.Frame[stack]]].Name)
	}
	same(t, []string{"User", "Blocked", "Runnable"}, categories)
	same(t, []float64{0.5, 30, 2}, samples.Weight)
	same(t, []float64{500000, 0, 0}, samples.ThreadCPUDelta)
	if weight := got.Threads[2].Samples.Weight; weight != nil {
		t.Errorf("weights of 1 are written as %v, not as null", weight)
	}
}

func TestInvalidUTF8IsReplaced(t *testing.T) {
	p := profileV1()
	const cut = "caf\xc3" // as the kernel cuts a thread's name
	p.Funcs[0].Name, p.Libs[0].Path, p.Processes[0].Threads[0].Name, p.Meta.Command[0] = cut, cut, cut, cut
	p = read(t, write(t, p))
	for _, got := range []string{p.Funcs[0].Name, p.Libs[0].Path, p.Processes[0].Threads[0].Name, p.Meta.Command[0]} {
		same(t, "caf\ufffd", got)
	}
}

func TestWriteReportsItsWritersError(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	if err := firefox.Write(w, largeProfile(1e4)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// largeProfile has a stack for every ten samples, a frame for every hundred, and one waiting sample in twenty.
func largeProfile(samples int) *profile.Profile {
	random := rand.New(rand.NewPCG(1, 2))
	b := profile.NewBuilder()
	p := b.Profile
	p.Meta.Interval = ms
	lib := b.Lib(profile.Lib{Name: "app"})
	for i := range samples / 100 {
		b.Native(lib, addr.Rel(i*16), profile.CategoryUser)
	}
	for len(p.Stacks) < samples/10 {
		b.Stack(profile.StackID(random.IntN(len(p.Stacks)+1)-1), profile.FrameID(random.IntN(len(p.Frames))))
	}
	process := &profile.Process{PID: 1}
	p.Processes = append(p.Processes, process)
	for tid := range 8 {
		thread := &profile.Thread{TID: tid + 1}
		for range samples / 8 {
			weight, state := ms, profile.Running
			if random.IntN(20) == 0 {
				weight, state = time.Duration(random.Int64N(int64(50*ms))), profile.Blocked
			}
			thread.End += weight + time.Duration(random.Int64N(int64(20*us)))
			thread.Samples.Append(thread.End, profile.StackID(random.IntN(len(p.Stacks))), profile.Amount(weight), state)
		}
		process.Threads = append(process.Threads, thread)
	}
	return p
}

func TestLongColumnsRoundTrip(t *testing.T) {
	p := largeProfile(2e4)
	same(t, p, read(t, write(t, p)))
}

func BenchmarkFormat(b *testing.B) {
	for _, samples := range []int{1e6, 1e7} {
		b.Run(fmt.Sprint(samples, "-samples"), func(b *testing.B) {
			p := largeProfile(samples)
			var data bytes.Buffer
			if err := firefox.Write(&data, p); err != nil {
				b.Fatal(err)
			}
			b.Run("write", func(b *testing.B) {
				b.SetBytes(int64(data.Len()))
				for b.Loop() {
					_ = firefox.Write(io.Discard, p)
				}
			})
			b.Run("read", func(b *testing.B) {
				b.SetBytes(int64(data.Len()))
				for b.Loop() {
					read(b, data.Bytes())
				}
			})
		})
	}
}
