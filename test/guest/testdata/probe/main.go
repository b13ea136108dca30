// Probe says where and as whom it runs.
package main

import (
	"fmt"
	"os"
	"runtime"
)

func main() {
	host, _ := os.Hostname()
	fmt.Println(runtime.GOARCH, host, os.Getuid())
	os.Exit(3)
}
