// Package web holds the viewer's page.
package web

import "embed"

// Files are served as they are written: there is no build step.
//
//go:embed *.html *.css *.js *.svg
var Files embed.FS
