package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/skink-profiler/skink/internal/cache"
	"github.com/skink-profiler/skink/internal/locate"
)

// symbolFlags belong to every command that looks for symbols or sources.
type symbolFlags struct {
	dirs, servers, sourceMap []string
	sysroot                  string
}

func (f *symbolFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.dirs, "symbol-dir", nil, "look for binaries, debug files and .sym files under `DIR` (repeatable)")
	flags.StringVar(&f.sysroot, "sysroot", "", "look for the other machine's files under `DIR`")
	flags.StringArrayVar(&f.servers, "symbol-server", nil, "download Breakpad symbols from `URL` (repeatable)")
	flags.StringArrayVar(&f.sourceMap, "source-map", nil, "find the sources that were under FROM under TO, given as `FROM=TO` (repeatable)")
}

// finder checks the flags, and returns the places that they and the environment name.
func (f *symbolFlags) finder() (finder *locate.Finder, err error) {
	finder = &locate.Finder{}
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
	if finder.Servers, err = locate.NewServers(f.servers, cache.Default(), &downloads); err != nil {
		return nil, usagef("a value of --symbol-server %v", err)
	}
	downloads.servers = finder.Servers
	return finder, nil
}

func folderFlag(flag, path, contents string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s %s is no folder; name the one that holds %s", flag, path, contents)
	}
	return filepath.Abs(path)
}
