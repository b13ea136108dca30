//go:build !linux

package record

import "github.com/skink-profiler/skink/internal/object"

func ownVDSO() (vdso *object.File, release string) { return nil, "none" }
