package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/server"
	"github.com/skink-profiler/skink/internal/server/symbolapi"
)

type serveFlags struct {
	places         symbolFlags
	address        string
	port           uint16
	hosts, origins []string
	source         bool
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [--symbol-dir DIR]... [-P PORT]",
		Short: "Serve symbols, source and assembly to the Firefox Profiler",
		Long: `Answer /symbolicate/v5, /source/v1 and /asm/v1 until interrupted. The first line of output is the base URL.

A module is found by its name and debug ID, among binaries, debug files, dSYMs, PDBs and Breakpad symbol files.
Of web pages, only ` + server.FirefoxProfiler + ` and those that --allow-origin names may call the server.`,
		Example: `  skink serve --symbol-dir build
  skink serve --symbol-dir /srv/symbols --address 0.0.0.0 --allow-host symbols.example.org`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	flags := cmd.Flags()
	f.places.register(flags)
	flags.Uint16VarP(&f.port, "port", "P", 3000, "listen on `PORT`; 0 picks a free one")
	flags.StringVar(&f.address, "address", server.Loopback, "listen on `ADDRESS`; 0.0.0.0 is all of this machine's")
	flags.StringArrayVar(&f.hosts, "allow-host", nil, "answer under the host `NAME` too (repeatable)")
	flags.StringArrayVar(&f.origins, "allow-origin", nil, "let the web pages of `ORIGIN` call the server (repeatable)")
	flags.BoolVar(&f.source, "source", false, "serve source files (default true on loopback, and false beyond it)")
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) error {
	origins := []string{server.FirefoxProfiler}
	for _, text := range f.origins {
		origin, err := server.ParseOrigin(text)
		if err != nil {
			return usagef("--allow-origin: %w", err)
		}
		origins = append(origins, origin)
	}
	// An empty address, as from a variable that is not set, would mean all of them.
	if f.address = strings.Trim(f.address, "[] "); f.address == "" {
		return usagef("--address is empty; give one of this machine's addresses, such as %s", server.Loopback)
	}
	finder, err := f.places.finder()
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends skink at once
	s, err := listen(f.address, f.port, f.hosts...)
	if err != nil {
		return err
	}
	// Under a further name, it is probably behind a proxy.
	local := s.IsLoopback() && len(f.hosts) == 0
	api := symbolapi.New(symbolapi.Places{Finder: finder, NoSource: refuseSource(local, cmd.Flags().Changed("source"), f.source)})
	defer api.Close()

	fmt.Fprintln(cmd.OutOrStdout(), s.URL())
	if !s.IsLoopback() {
		fmt.Fprintln(cmd.ErrOrStderr(), "skink: anyone who can reach this port can read the symbols and code that it serves")
	}
	if len(f.places.dirs) == 0 && finder.SymbolPath == nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "skink: no --symbol-dir is given, so your own binaries will not be found")
	}
	return s.Serve(ctx, server.AllowOrigins(origins, api))
}

func listen(address string, port uint16, names ...string) (*server.Server, error) {
	s, err := server.Listen(address, port, names...)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		err = fmt.Errorf("port %d is in use; choose another with -P, or a free one with -P 0", port)
	case err != nil && address == server.Loopback:
		err = fmt.Errorf("%w; check -P", err)
	case err != nil:
		err = fmt.Errorf("%w; check --address and -P", err)
	}
	return s, err
}

// refuseSource returns why no source is served, or nil if it is.
func refuseSource(loopback, flagGiven, flag bool) error {
	switch {
	case flagGiven && !flag:
		return errors.New("this server serves no source, since it was started with --source=false")
	case !flagGiven && !loopback:
		return errors.New("this server serves no source, since it can be reached from beyond loopback; start it with --source to allow that")
	}
	return nil
}
