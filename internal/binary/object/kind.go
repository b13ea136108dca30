package object

// Kind is a file's format.
type Kind uint8

// The kinds of files. A stand-in has none.
const (
	ELF Kind = iota + 1
	MachO
	PE
	PDB // the debug file of a PE file
)

func (k Kind) String() string { return [...]string{"unknown", "ELF", "Mach-O", "PE", "PDB"}[k] }
