// Command skink is a sampling profiler for native programs.
package main

import (
	"os"

	"github.com/skink-profiler/skink/internal/cli"
)

func main() { os.Exit(cli.Main()) }
