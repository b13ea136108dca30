package object

import "fmt"

// MiniDebugInfo unpacks the small debug file that Fedora and Android leave in
// a stripped binary: the symbols that it does not export, and sometimes
// .debug_frame. It returns nil and no error if there is none.
func (f *File) MiniDebugInfo() (*File, error) {
	const name = ".gnu_debugdata"
	packed, err := f.Section(name).Data()
	if len(packed) == 0 {
		return nil, err
	}
	data, err := unxz(packed)
	if err != nil {
		return nil, fmt.Errorf("section %s: %w", name, err)
	}
	mini, err := Parse("section "+name, data)
	if err != nil {
		return nil, err
	}
	if has, want := mini.format.buildID(), f.format.buildID(); has != nil && want != nil {
		if err := IDFromBuildID(want).Check(IDFromBuildID(has), ELF); err != nil {
			return nil, Naming(mini.Path, err)
		}
	}
	return mini, nil
}
