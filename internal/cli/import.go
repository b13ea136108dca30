package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/base/outfile"
	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/format"
	"github.com/skink-profiler/skink/internal/format/firefox/geckostack"
	"github.com/skink-profiler/skink/internal/pipeline/record"
	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/journal"
	"github.com/skink-profiler/skink/internal/source/perfdata"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

type importFlags struct {
	output outputFlags
	disk   loader.DiskOptions
	event  string
	places symbolFlags
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import [flags] INPUT",
		Short: "Turn another tool's recording into a profile",
		Long: "Turn a recording into a profile with named stacks. Its kind is told by its content: perf.data from perf or\n" +
			"simpleperf, a profile from Firefox, the Firefox Profiler or samply, pprof, folded stacks, or the journal of\n" +
			"a recording that was cut off. INPUT may be - for stdin.",
		Example: "  skink import perf.data\n  skink import --sysroot binary_cache perf.data\n" +
			"  perf record --call-graph dwarf -o - -- ./program | skink import -",
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return f.run(args[0]) },
	}
	flags := cmd.Flags()
	f.output.register(flags)
	f.places.register(flags)
	flags.StringVar(&f.disk.Exe, "exe", "", "the recorded program is now at `PATH`")
	flags.StringVar(&f.event, "event", "", "take the event of this `NAME` from a perf.data, or show that sample type of a pprof file first")
	return cmd
}

func (f *importFlags) run(path string) error {
	if _, err := os.Stat(f.disk.Exe); f.disk.Exe != "" && err != nil {
		return err
	}
	finder, err := f.places.finder()
	if err != nil {
		return err
	}
	f.disk.Sysroot, f.disk.Finder = finder.Sysroot, finder
	f.places.downloads.yieldToProfile(0)
	in, err := openInput(path)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", inputName(path), err)
	}
	defer in.file.Close()
	out, err := outfile.Create(f.output.path)
	if err != nil {
		return err
	}
	defer out.Discard()

	progress := terminal.StartProgress("Reading " + terminal.Escape(inputName(path)))
	p, err := f.convert(in, namingProgress(progress))
	progress.Stop()
	in.file.Close() // Windows replaces no file that is open, and the output may be the input
	if err != nil {
		return fmt.Errorf("cannot import %s: %w", inputName(path), err)
	}
	if err := saveAndSumUp(p, out); err != nil {
		return err
	}
	f.output.view(p, finder)
	return nil
}

func (f *importFlags) convert(in *input, progress func(done, total int)) (p *profile.Profile, err error) {
	finder := f.disk.Finder
	if in.isGzippedPerfData() {
		unpacked, err := in.unpack(filepath.Dir(f.output.path))
		if err != nil {
			return nil, err
		}
		defer func() { _, _ = unpacked.file.Close(), os.Remove(unpacked.file.Name()) }()
		in = unpacked
	}
	head, _ := in.Peek(64)
	switch {
	case perfdata.Is(head):
		recording, err := perfdata.Open(in.Reader, in.whole)
		if err != nil {
			return nil, err
		}
		if recording.Start.IsZero() {
			recording.Start = in.info.ModTime()
		}
		recorder, err := record.Replay(recording, f.event, loader.NewDisk(f.disk), finder)
		if err != nil {
			return nil, err
		}
		return recorder.Finish(progress), nil
	case journal.Is(head):
		p, err = readJournal(in)
	default:
		p, err = format.Read(in.Reader, in.whole)
	}
	if err == nil {
		err = preferEvent(p, f.event)
	}
	if err != nil {
		return nil, err
	}
	fromFirefox := p.Meta.Sampler == geckostack.Sampler && !p.Meta.Symbolicated
	p = record.Symbolicate(p, f.disk, finder, progress)
	if fromFirefox {
		labels := geckostack.PlaceLabels(p)
		p.Meta.Quality.Notes = append(p.Meta.Quality.Notes, fmt.Sprintf(
			"Labels in the call tree: %d moved under the function that evidently pushed them, %d left where Firefox put them.", labels.Moved, labels.Left))
	}
	return p, nil
}
