package locate

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// SourceAt downloads a source file whose address a PDB gives, if that lies below one of the user's source servers.
func (f *Finder) SourceAt(address string) ([]byte, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || slices.ContainsFunc(strings.FieldsFunc(u.Path, isSeparator), climbs) {
		return nil, errors.New("the PDB gives a malformed URL for the file")
	}
	u.User, u.Fragment, u.RawQuery = nil, "", strings.ReplaceAll(u.RawQuery, " ", "%20")
	if f = f.orZero(); f.Servers != nil {
		for _, allowed := range f.Servers.source {
			if path, ok := allowed.below(u); ok {
				r := request{servers: []*server{allowed}, path: path, check: func(string) error { return nil }}
				r.shelf = r.inCache(f.Servers.cache, "source "+r.addresses())
				return readDownload(f.Servers.fetch(r, !f.cachedOnly))
			}
		}
	}
	return nil, fmt.Errorf("the file is not on this machine, and the PDB places it at %.500s; to allow the download, pass --source-server %s://%.255s/",
		u, u.Scheme, u.Host)
}

// climbs allows for the servers that read "..;x" as "..".
func climbs(element string) bool { return element == ".." || strings.HasPrefix(element, "..;") }

// below returns what is left of a URL after the server's own, escaped and with its query.
func (s *server) below(u *url.URL) (path string, ok bool) {
	path, ok = strings.CutPrefix(u.EscapedPath(), strings.TrimRight(s.base.EscapedPath(), "/")+"/")
	if u.RawQuery != "" {
		path += "?" + u.RawQuery
	}
	return path, ok && u.Scheme == s.base.Scheme && strings.EqualFold(u.Host, s.base.Host)
}

func readDownload(path string, attempts []Attempt) ([]byte, error) {
	switch {
	case path != "":
		return readSource(path)
	case len(attempts) == 0:
		return nil, ErrAbsent
	}
	return nil, fmt.Errorf("%s: %w", attempts[0].Path, attempts[0].Err)
}
