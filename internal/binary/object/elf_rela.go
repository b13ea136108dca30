package object

import "debug/elf"

// LoaderRelocations returns the 64-bit relocations with addends that the loader applies at start-up.
func (f *File) LoaderRelocations() []byte {
	if m, ok := f.format.(*machoFile); ok {
		return m.rebases()
	}
	e, ok := f.format.(*elfFile)
	if !ok || e.word != 8 {
		return nil
	}
	size, _ := e.dynamic(elf.DT_RELASZ)
	entries := e.dynamicBytes(elf.DT_RELA)
	return entries[:min(uint64(size), uint64(len(entries)))]
}
