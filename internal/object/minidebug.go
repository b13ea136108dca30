package object

import (
	"bytes"
	"fmt"
	"io"

	"github.com/ulikunitz/xz"
)

// maxMiniDebugInfo bounds an embedded file. A browser's has some tens of megabytes.
const maxMiniDebugInfo = 512 << 20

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
	if has, want := mini.format.buildID(), f.format.buildID(); has != nil && want != nil && !bytes.Equal(has, want) {
		return nil, fmt.Errorf("section %s is from another build: its build ID is %x, not %x", name, has, want)
	}
	return mini, nil
}

func unxz(packed []byte) ([]byte, error) {
	// The reader allocates a dictionary for each block, and Android writes many small ones.
	const smallestDictionary = 4096
	r, err := xz.ReaderConfig{DictCap: smallestDictionary}.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	limit := min(maxMiniDebugInfo, int64(len(packed))*maxRatio)
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it inflates past the limit of %d bytes", limit)
	}
	return data, err
}
