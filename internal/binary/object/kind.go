package object

// Kind is a file's format.
type Kind uint8

// The kinds of files.
const (
	Described Kind = iota // a stand-in, which is known only from a symbol file
	ELF
	MachO
	PE
	PDB // the debug file of a PE file
)

func (k Kind) String() string { return [...]string{"unknown", "ELF", "Mach-O", "PE", "PDB"}[k] }
