//go:build !linux || !(amd64 || arm64 || arm || 386)

package label

import "github.com/skink-profiler/skink/internal/source/markers/wire"

func on() bool { return false }

func write(wire.Kind, uint64, string, string, string) uint32 { return 0 }
