package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/spf13/cobra"

	"github.com/skink-profiler/skink/internal/base/cache"
	"github.com/skink-profiler/skink/internal/module/locate"
)

// symbolFlags belong to every command that looks for symbols or sources.
type symbolFlags struct {
	dirs, servers, sourceMap      []string
	windowsServers, sourceServers []string
	sysroot, arch                 string

	noBreakpad bool // see locate.Finder
	downloads  downloadView
}

func (f *symbolFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.dirs, "symbol-dir", nil, "look for binaries, debug files, dSYMs, PDBs and .sym files under `DIR` (repeatable)")
	flags.StringVar(&f.sysroot, "sysroot", "", "look for the other machine's files under `DIR`")
	flags.StringArrayVar(&f.servers, "symbol-server", nil, "download Breakpad symbols from `URL` (repeatable)")
	flags.StringArrayVar(&f.windowsServers, "windows-symbol-server", nil,
		"download PDBs and Windows binaries from `URL`, or a path like _NT_SYMBOL_PATH (repeatable)")
	flags.StringArrayVar(&f.sourceServers, "source-server", nil, "download the sources that a PDB places below `URL` (repeatable)")
	flags.StringArrayVar(&f.sourceMap, "source-map", nil, "find the sources that were under FROM under TO, given as `FROM=TO` (repeatable)")
}

// registerArch is for the commands that open one binary.
func (f *symbolFlags) registerArch(flags *pflag.FlagSet) {
	flags.StringVar(&f.arch, "arch", "", "of a universal binary, take the one for `ARCH`, such as arm64 or x86_64")
}

// finder checks the flags, and returns the places that they and the environment name.
func (f *symbolFlags) finder() (finder *locate.Finder, err error) {
	finder = &locate.Finder{Cache: cache.Default(), NoBreakpad: f.noBreakpad}
	for _, dir := range f.dirs {
		if dir, err = folderFlag("--symbol-dir", dir, "the binaries, debug files or .sym files"); err != nil {
			return nil, err
		}
		finder.Folders = append(finder.Folders, &locate.Folder{Path: dir})
	}
	if f.sysroot != "" {
		if finder.Sysroot, err = folderFlag("--sysroot", f.sysroot, "the process's lib or usr"); err != nil {
			return nil, err
		}
	}
	for _, rule := range f.sourceMap {
		from, to, _ := strings.Cut(rule, "=")
		if from == "" || to == "" {
			return nil, usagef("--source-map takes FROM=TO, such as /build/src=%s, not %q", filepath.Join("..", "src"), rule)
		}
		finder.SourceMap = append(finder.SourceMap, locate.Remap{From: from, To: to})
	}
	if finder.SymbolPath, err = f.symbolPath(); err != nil {
		return nil, err
	}
	remotes := locate.Remotes{Breakpad: f.servers, Source: f.sourceServers, SymbolPath: finder.SymbolPath}
	if finder.Servers, err = locate.NewServers(remotes, finder.Cache, &f.downloads); err != nil {
		return nil, usagef("%w", err)
	}
	if f.downloads.servers = finder.Servers; finder.Servers != nil {
		cobra.OnFinalize(finder.Servers.Close)
	}
	return finder, nil
}

// symbolPath puts the flag's stores before the environment's.
func (f *symbolFlags) symbolPath() (all locate.SymbolPath, _ error) {
	for _, text := range f.windowsServers {
		path, mistakes := locate.ParseSymbolPath(text)
		if len(mistakes) > 0 {
			return nil, usagef("in a value of --windows-symbol-server, %w", mistakes[0])
		}
		if !strings.Contains(text, "://") && (len(path) == 0 || !strings.Contains(text, "*")) {
			return nil, usagef("--windows-symbol-server takes a URL such as https://symbols.example.org/; for a folder, use --symbol-dir")
		}
		all = append(all, path...)
	}
	return append(all, locate.SymbolPathFromEnvironment(f.downloads.Warn)...), nil
}

func folderFlag(flag, path, contents string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s %s is no folder; name the one that holds %s", flag, path, contents)
	}
	return filepath.Abs(path)
}
