//go:build !linux

package importer

import "github.com/skink-profiler/skink/internal/binary/object"

func ownVDSO() (vdso *object.File, release string) { return nil, "none" }
