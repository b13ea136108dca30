package object

import "github.com/skink-profiler/skink/internal/base/arch"

// StandIn returns a File for a binary that is known only from a description: size bytes of code that cannot be read.
func StandIn(path string, a arch.Arch, size uint64) *File {
	return &File{Path: path, Arch: a, Segments: []Segment{{MemSize: size, Executable: true}}, format: standIn{}}
}

// IsStandIn reports whether StandIn made the file.
func (f *File) IsStandIn() bool { return f.format == standIn{} }

type standIn struct{}

func (standIn) id(*File) ID          { return ID{} }
func (standIn) buildID() []byte      { return nil }
func (standIn) symbols() SymbolTable { return nil }
func (standIn) exports() SymbolTable { return nil }
func (standIn) stubs() []Stub        { return nil }
