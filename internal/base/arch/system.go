package arch

// System is a family of operating systems that share a format of binaries and a calling convention.
type System uint8

// The systems.
const (
	Linux System = iota // with Android
	Windows
	Apple
)
