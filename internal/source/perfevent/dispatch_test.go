//go:build linux

package perfevent

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/linux/launch"
	"github.com/skink-profiler/skink/internal/source"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/perfrecord"
)

func TestRefreshedProcessesStayFew(t *testing.T) {
	var r refreshedProcesses
	if r.add(1) {
		t.Error("mappings are read though nothing was lost")
	}
	r = refreshedProcesses{}
	for pid := range 3 * maxRefreshed {
		if !r.add(pid) || r.add(pid) || len(r) > maxRefreshed {
			t.Fatalf("process %d is not read just once, or %d are too many", pid, len(r))
		}
	}
}

// sampleList is a Handler that hears only of samples.
type sampleList struct {
	event.Handler
	tasks []event.Task
}

func (*sampleList) Unwind(*event.Snapshot) *event.Stack { return &event.Stack{} }
func (l *sampleList) Sample(s event.Sample)             { l.tasks = append(l.tasks, s.Task) }

func TestNoThreadOfTheCommandsParentIsRecorded(t *testing.T) {
	const helper, command = 10, 20
	s := &Sampler{config: source.Config{Interval: time.Millisecond}, command: &launch.Command{PID: command, Parent: helper}}
	s.samples.layout.Fields = perfrecord.FieldTID | perfrecord.FieldTime | perfrecord.FieldPeriod
	var list sampleList
	d := newDispatcher(s, &list)
	deliver := func(kind *ringKind, recordType perfrecord.Type, task event.Task) {
		record, _ := binary.Append(nil, binary.LittleEndian, struct {
			Type         perfrecord.Type
			Misc, Size   uint16
			PID, TID     int32
			Time, Period time.Duration
		}{recordType, 0, 32, int32(task.PID), int32(task.TID), time.Second, time.Millisecond})
		d.dispatch(&ring{kind: kind, record: record, task: task, time: time.Second})
	}
	for _, tid := range []int{helper, helper + 1} {
		deliver(&s.samples, perfrecord.TypeSample, event.Task{PID: helper, TID: tid})
		deliver(&s.switches, perfrecord.TypeSwitch, event.Task{PID: helper, TID: tid})
	}
	want := event.Task{PID: command, TID: command}
	if deliver(&s.samples, perfrecord.TypeSample, want); !slices.Equal(list.tasks, []event.Task{want}) || d.lastSwitch != 0 {
		t.Errorf("samples of %v and a switch at %v; want the command's sample alone", list.tasks, d.lastSwitch)
	}
}
