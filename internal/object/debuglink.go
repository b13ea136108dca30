package object

import "github.com/skink-profiler/skink/internal/cursor"

// DebugLink is a stripped binary's note of the file that has its debug information.
type DebugLink struct {
	Name string // as the binary states it, so not to be trusted as a path
	CRC  uint32 // IEEE CRC-32 of that whole file
}

// DebugLink reads .gnu_debuglink, or reports false if there is no whole one.
func (f *File) DebugLink() (DebugLink, bool) {
	const maxSize = 4096
	section := f.Section(".gnu_debuglink")
	if section == nil || section.Size > maxSize {
		return DebugLink{}, false
	}
	data, err := section.Data()
	c := cursor.New(section.Name, data)
	link := DebugLink{Name: string(c.CString())}
	c.Align(4)
	link.CRC = c.U32()
	return link, err == nil && c.Err() == nil && link.Name != ""
}

// HasDebugInfo reports whether the file holds DWARF that describes its code.
func (f *File) HasDebugInfo() bool {
	s := f.Section(".debug_info")
	return s != nil && s.Size > 0
}
