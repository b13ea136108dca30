// Relay runs its arguments with inherit.ForkExec, during initialisation, and exits as they do.
package main

import (
	"os"
	"syscall"

	"github.com/skink-profiler/skink/internal/linux/launch/inherit"
)

func init() {
	pid, err := inherit.ForkExec(os.Args[1], os.Args[1:], os.Environ())
	if err != nil {
		panic(err)
	}
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(pid, &status, 0, nil)
	os.Exit(status.ExitStatus())
}

func main() {}
