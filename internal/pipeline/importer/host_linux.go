package importer

import (
	"math"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/source/event"
	"github.com/skink-profiler/skink/internal/stack/loader"
)

// ownVDSO returns the running kernel's 64-bit vDSO, or nil, and its release.
var ownVDSO = sync.OnceValues(func() (vdso *object.File, release string) {
	if arch.Host().PtrSize() == 8 {
		vdso, _ = loader.NewLive().Load(&event.Map{Path: object.VDSO, Start: math.MaxUint32 + 1})
	}
	var system unix.Utsname
	_ = unix.Uname(&system)
	return vdso, unix.ByteSliceToString(system.Release[:])
})
