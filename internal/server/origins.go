package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// FirefoxProfiler is the origin of the Firefox Profiler's page.
const FirefoxProfiler = "https://profiler.firefox.com"

// ParseOrigin spells a site's URL as browsers do in the Origin header.
func ParseOrigin(text string) (string, error) {
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(text)))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Host, "*") || len(u.Path) > 1 {
		return "", fmt.Errorf("%q is not an origin; give a scheme and a host, such as http://localhost:4242", text)
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, usualPort), nil
}

// AllowOrigins lets programs, the server's own pages and the pages of the given origins call next.
//
// Any other page is refused. Leaving out the CORS headers would not do: a browser sends a plain
// POST without asking first, and the page could start downloads and time the replies.
func AllowOrigins(origins []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header, origin := w.Header(), r.Header.Get("Origin")
		header.Add("Vary", "Origin")
		switch {
		case slices.Contains(origins, origin):
			header.Set("Access-Control-Allow-Origin", origin)
		case origin != "" && origin != "http://"+r.Host:
			Error(w, http.StatusForbidden, fmt.Sprintf("pages from %.100q may not call this server", origin))
			return
		}
		if r.Method != http.MethodOptions {
			next.ServeHTTP(w, r)
			return
		}
		header.Set("Access-Control-Allow-Methods", "POST, GET, OPTIONS")
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		header.Set("Access-Control-Allow-Private-Network", "true")
		header.Set("Access-Control-Max-Age", "3600")
		w.WriteHeader(http.StatusNoContent)
	})
}
