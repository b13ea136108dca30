package srcsrv

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
)

// LinkedURL is URL for a Source Link stream, which maps paths, or their starts before a *, to URLs. The longest fit wins.
func LinkedURL(stream, path string) (string, error) {
	var link struct{ Documents map[string]string }
	if err := json.Unmarshal([]byte(strings.TrimRight(strings.TrimPrefix(stream, "\ufeff"), "\x00")), &link); err != nil {
		return "", fmt.Errorf("the PDB's Source Link stream is damaged: %w", err)
	}
	var address, remainder string
	longest := -1
	for pattern, to := range link.Documents {
		if samePath(pattern, path) {
			address, remainder, longest = to, "", len(path)
			break
		}
		if start, ok := strings.CutSuffix(pattern, "*"); ok && len(start) > longest && len(start) <= len(path) && samePath(start, path[:len(start)]) {
			address, remainder, longest = to, path[len(start):], len(start)
		}
	}
	if longest < 0 {
		return "", ErrNotListed
	}
	if !isHTTP(address) {
		return "", fmt.Errorf("the PDB places it at %.200q, which is no http or https URL", address)
	}
	// The * may stand in the path or in the query.
	escaped := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(withSlashes(remainder)))
	return strings.Replace(address, "*", escaped, 1), nil
}
