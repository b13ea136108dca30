package unwind

import (
	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/insn"
	"github.com/skink-profiler/skink/internal/unwind/rule"
)

// StrayRegion stands for an address with no code, at which a thread has faulted.
// If a call through a bad pointer led there, the return address is where the call
// left it. A walk checks that it follows a call, as it does for any guess.
func StrayRegion(a arch.Arch, pc addr.Runtime) *Region {
	return &Region{Start: pc, End: pc + 1, Base: pc, Module: &Module{
		text:    insn.Text{Arch: a, BytesAt: func(addr.File) []byte { return nil }},
		sources: []source{{name: "stray call", method: Stub, open: ready(justCalled{a})}},
	}}
}

type justCalled struct{ arch arch.Arch }

// Row implements rule.Source.
func (j justCalled) Row(_ rule.Place, row *rule.Row) error {
	row.SetEntry(j.arch)
	return nil
}
