package record

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/source/perfdata"
	"github.com/skink-profiler/skink/internal/stack/loader"
	"github.com/skink-profiler/skink/internal/symbols"
	"github.com/skink-profiler/skink/internal/symbols/kallsyms"
)

// Replay records the event of that name, or else the first, from a perf.data.
func Replay(recording *perfdata.Recording, eventName string, disk *loader.Disk, finder *locate.Finder) (*Recorder, error) {
	replay, err := recording.Replay(eventName)
	if err != nil {
		return nil, err
	}
	r := New(replay.Meta, 0, perfLoader{disk, &recording.Facts}, finder)
	r.kernel.symbols = sync.OnceValue(func() *kallsyms.Table { return recordedKernel(&recording.Facts) })
	replay.NamesKernel = func() bool {
		if r.kernel.symbols() == nil {
			r.Note("The kernel's frames are one [kernel] frame, since only the boot that was recorded can name them, to a user who may read /proc/kallsyms.")
		}
		return r.kernel.symbols() != nil
	}
	r.jitClock = replay.FromMonotonic
	replay.Run(r)
	r.nameFromRecording(recording.Symbols)
	return r, nil
}

// perfLoader adds this machine's vDSO, which is no file, to the files on disk.
type perfLoader struct {
	*loader.Disk
	facts *perfdata.Facts
}

func (l perfLoader) Load(m *event.Map) (*object.File, error) {
	file, err := l.Disk.Load(m)
	if err != nil && m.Path == object.VDSO && m.Start > math.MaxUint32 {
		own, release := ownVDSO()
		if own != nil && (own.ID().Code == hex.EncodeToString(m.BuildID) || len(m.BuildID) == 0 && release == l.facts.Release) {
			return own, nil
		}
	}
	return file, err
}

// recordedKernel returns the symbols of the very boot that was recorded, or nil.
func recordedKernel(facts *perfdata.Facts) *kallsyms.Table {
	text := facts.Kallsyms
	if text == nil {
		for _, s := range facts.Symbols.Kernel() {
			// The end of one function is marked as data, in case the next is not listed.
			text = fmt.Appendf(text, "%x t %s\n%x d end\n", uint64(s.Start), s.Name, uint64(s.Start)+uint64(s.Size))
		}
	}
	if text != nil {
		return kallsyms.Parse(bytes.NewReader(text))
	}
	id := facts.KernelBuildID()
	if home, err := os.UserHomeDir(); err == nil && len(id) > 0 {
		if file, err := object.OpenRegular(filepath.Join(home, ".debug", "[kernel.kallsyms]", hex.EncodeToString(id), "kallsyms")); err == nil {
			defer file.Close()
			if table := kallsyms.Parse(file); table.StartsAt(facts.KernelText) {
				return table
			}
		}
	}
	notes, _ := os.ReadFile("/sys/kernel/notes")
	if _, release := ownVDSO(); len(id) > 0 && bytes.Contains(notes, id) || len(id) == 0 && release == facts.Release {
		if table := kallsyms.Running(); table.StartsAt(facts.KernelText) {
			return table
		}
	}
	return nil
}

// nameFromRecording names the frames of binaries that are not here. Their addresses are offsets in the file.
func (r *Recorder) nameFromRecording(listed perfdata.Symbols) {
	p := r.profile
	for i := range p.Frames {
		frame := &p.Frames[i]
		lib := p.Funcs[frame.Func].Lib
		binary := r.codes.binaryOf[lib]
		if binary == nil || binary.Module != nil {
			continue
		}
		if s, ok := listed.Lookup(binary.Path, addr.Offset(frame.Address)); ok {
			nameFrame(p, frame, profile.Symbol{Lib: lib, Start: addr.Rel(s.Start), Size: s.Size, Name: symbols.Demangle(s.Name)})
			p.Libs[lib].Symbols = profile.SymbolsTable
		}
	}
}
