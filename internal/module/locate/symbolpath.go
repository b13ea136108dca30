package locate

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

// SymbolPath is the places that Windows debuggers look in, in their order.
type SymbolPath []store

// store is a folder or a server that is laid out as NAME/KEY/NAME.
type store struct {
	folder string
	server *server
	keep   string // the folder that a server's files go to, or "" for skink's cache
}

// SymbolPathFromEnvironment reads the variables that debuggers read. The user
// may not have set them for skink, so a mistake in one is only a warning.
func SymbolPathFromEnvironment(warn func(text string)) (all SymbolPath) {
	for _, name := range []string{"_NT_ALT_SYMBOL_PATH", "_NT_SYMBOL_PATH"} {
		path, mistakes := ParseSymbolPath(os.Getenv(name))
		all = append(all, path...)
		for _, err := range mistakes {
			warn(fmt.Sprintf("%s: %v", name, err))
		}
	}
	return all
}

// ParseSymbolPath reads the syntax of _NT_SYMBOL_PATH, and leaves out the entries
// that it cannot use. A URL may stand alone. No error quotes text, which may hold a password.
func ParseSymbolPath(text string) (path SymbolPath, mistakes []error) {
	trim := func(text string) string { return strings.Trim(text, "\ufeff\" \t\r\n") }
	var cache string // of the last cache*, which serves all that follows it
	for i, entry := range strings.Split(text, ";") {
		chain := strings.Split(entry, "*")
		for j := range chain {
			chain[j] = trim(chain[j])
		}
		mistake := func(format string, args ...any) {
			mistakes = append(mistakes, fmt.Errorf("entry %d "+format, append([]any{i + 1}, args...)...))
		}
		switch keyword := strings.ToLower(chain[0]); {
		case len(chain) == 1:
		case keyword == "srv":
			chain = chain[1:]
		case keyword == "symsrv" && strings.EqualFold(BaseName(chain[1]), "symsrv.dll"):
			chain = chain[2:]
		case keyword == "symsrv":
			mistake("names a library other than symsrv.dll, and skink loads none")
			continue
		case keyword == "cache":
			if cache, chain = "", chain[1:2]; isFolderHere(chain[0]) {
				cache = chain[0]
			}
		default:
			mistake("has a * but starts with none of srv*, symsrv* and cache*")
			continue
		}
		keep := cache
		if at := slices.IndexFunc(chain, isFolderHere); at >= 0 {
			keep = chain[at]
		}
		for _, place := range chain {
			if isFolderHere(place) {
				path = append(path, store{folder: place})
			} else if isURL(place) {
				if server, err := newServer(place, limits{timeout: defaultTimeout}, nil); err == nil {
					path = append(path, store{server: server, keep: keep})
				} else {
					mistake("%w", err)
				}
			}
		}
	}
	return path, mistakes
}

func isURL(place string) bool { return strings.Contains(place, "://") }

// isFolderHere refuses, outside Windows, the folders of a value that was copied from there.
func isFolderHere(place string) bool {
	if place == "" || isURL(place) {
		return false
	}
	_, _, hasDrive := cutDrive(place)
	return runtime.GOOS == "windows" || !hasDrive && !strings.Contains(place, `\`)
}

func (p SymbolPath) hasServers() bool {
	return slices.ContainsFunc(p, func(s store) bool { return s.server != nil })
}

func (s store) String() string {
	if s.server != nil {
		return s.server.address("")
	}
	return s.folder
}
