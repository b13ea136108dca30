package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/terminal"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/module/advice"
	"github.com/skink-profiler/skink/internal/symbols"
)

func newSymbolizeCommand() *cobra.Command {
	var s symbolizer
	var binary string
	var places symbolFlags
	cmd := &cobra.Command{
		Use:   "symbolize [--json] [--relative] -e BINARY [ADDRESS...]",
		Short: "Turn addresses into functions, files and lines",
		Long: `Print the function, file and line of each address, and the calls inlined there, innermost first.

Addresses are hexadecimal, with or without 0x, and are the binary's own, as for addr2line.
If none is given they are read from standard input, and answered as they arrive.`,
		Example: `  skink symbolize -e ./server 0x4a1f0 0x4a388
  skink symbolize --json -e libfoo.so < addresses.txt
  skink symbolize --arch arm64 -e App.app.dSYM 0x100003f20
  skink symbolize --relative -e app.exe 0x1a40`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if binary == "" {
				return usagef("name the binary with -e BINARY")
			}
			addresses, err := parseAddresses(args)
			if err != nil {
				return err
			}
			if s.module, err = openModule(binary, &places); err != nil {
				return err
			}
			defer s.module.Close()
			s.out, s.messages = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return s.run(addresses, cmd.InOrStdin())
		},
	}
	cmd.Flags().StringVarP(&binary, "exe", "e", "", "the `BINARY`, debug file, dSYM or PDB that the addresses are in")
	cmd.Flags().BoolVar(&s.json, "json", false, "print one line of JSON for each address")
	cmd.Flags().BoolVar(&s.relative, "relative", false, "count addresses from the image base, as profiles do")
	places.register(cmd.Flags())
	places.registerArch(cmd.Flags())
	return cmd
}

type symbolizer struct {
	module         *module.Module
	out, messages  io.Writer
	json, relative bool
	lacksNames     atomic.Bool
	// Whether any address was in the code, and whether any would have been if it counted from elsewhere.
	hitCode, looksMiscounted atomic.Bool
}

func (s *symbolizer) run(addresses []uint64, in io.Reader) (err error) {
	postponeFirstCollection()
	if len(addresses) > 0 {
		err = s.answer(addresses)
	} else {
		err = readAddresses(in, s.answer)
	}
	if err != nil {
		return err
	}
	if err := damage(s.module); err != nil {
		return err
	}
	if hint := cmp.Or(s.countingHint(), advice.OnSymbols(s.module, s.lacksNames.Load())); hint != "" {
		fmt.Fprintln(s.messages, "skink:", terminal.Escape(s.module.File.Path+": "+hint))
	}
	return nil
}

// countingHint explains a run in which every address missed the code, because it counts from another origin.
func (s *symbolizer) countingHint() string {
	switch {
	case s.hitCode.Load() || !s.looksMiscounted.Load():
		return ""
	case s.module.File.Kind == object.PDB:
		return "no address is in its code; a PDB takes addresses that count from the image base, so subtract that or name the binary"
	case s.relative:
		return "no address is in its code; leave out --relative for the binary's own addresses"
	}
	return "no address is in its code; pass --relative for addresses that count from the image base"
}

func (s *symbolizer) noteMiss(given uint64) {
	file := s.module.File
	if file.IsCode(fileAddress(s.module, given, !s.relative)) || file.Kind == object.PDB && given >= uint64(file.ImageSize()) {
		s.looksMiscounted.Store(true)
	}
}

// postponeFirstCollection lets the heap reach 32 MB, not 4. Most runs end before that, and nearly all that they allocate is kept.
var postponeFirstCollection = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		runtime.AddCleanup(new(*byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(800))
	}
})

// answer looks addresses up on all cores, and prints them in order.
func (s *symbolizer) answer(addresses []uint64) error {
	const chunkSize = 64
	progress := terminal.StartProgress("reading symbols")
	chunks := slices.Collect(slices.Chunk(addresses, chunkSize))
	answers := make([]bytes.Buffer, len(chunks))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, chunk := range chunks {
		progress.Update("reading symbols", int64(i), int64(len(chunks)))
		workers.Go(func() error { return s.format(&answers[i], chunk) })
	}
	err := workers.Wait()
	progress.Stop()
	for i := 0; i < len(answers) && err == nil; i++ {
		_, err = answers[i].WriteTo(s.out)
	}
	return err
}

type jsonAddress struct {
	Address string      `json:"address"`
	Frames  []jsonFrame `json:"frames"`
}

type jsonFrame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     uint32 `json:"line,omitempty"`
}

func (s *symbolizer) format(w io.Writer, addresses []uint64) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, given := range addresses {
		frames, named := s.module.FramesAt(fileAddress(s.module, given, s.relative))
		if frames == nil {
			s.noteMiss(given)
		} else if s.hitCode.Store(true); !named {
			s.lacksNames.Store(true)
		}
		if !s.json {
			writeFrames(w, addr.File(given).String()+" ", frames)
			continue
		}
		line := jsonAddress{Address: addr.File(given).String(), Frames: make([]jsonFrame, len(frames))}
		for i, f := range frames {
			line.Frames[i] = jsonFrame(f)
		}
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	return nil
}

func writeFrames(w io.Writer, prefix string, frames []symbols.Frame) {
	if len(frames) == 0 {
		frames = []symbols.Frame{{}}
	}
	for _, f := range frames {
		fmt.Fprintln(w, prefix+terminal.Escape(f.Text()))
		prefix = "  inlined into "
	}
}
