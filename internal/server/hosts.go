package server

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// hosts are the values of the Host header that mean this server. A web page can point a name of its
// own at this machine (DNS rebinding), and its browser then takes the server for part of that site.
type hosts struct {
	names      []string
	anyAddress bool // and not only those of loopback
}

// allows ignores the port, which a tunnel changes.
func (h hosts) allows(header string) bool {
	host := strings.TrimSuffix((&url.URL{Host: header}).Hostname(), ".")
	if address, err := netip.ParseAddr(host); err == nil && (h.anyAddress || address.IsLoopback()) {
		return true
	}
	return host != "" && slices.ContainsFunc(h.names, func(name string) bool { return strings.EqualFold(name, host) })
}

func (h hosts) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if !h.allows(r.Host) {
			Error(w, http.StatusForbidden, fmt.Sprintf("the Host header %.100q does not name this server; use the URL that it printed", r.Host))
			return
		}
		next.ServeHTTP(w, r)
	})
}
