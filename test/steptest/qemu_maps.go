package steptest

import (
	"fmt"
	"os"
	"strings"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/internal/binary/object"
)

const pageSize = 4096

// Mappings implements Stepper. The emulator maps no guest code as executable, so the files say where it is.
func (e *Emulated) Mappings() ([]Mapping, error) {
	var mappings []Mapping
	err := e.eachFile(func(file *object.File, bias addr.Runtime) {
		for _, s := range file.Segments {
			if s.Executable {
				start := bias + addr.Runtime(s.Addr)
				mappings = append(mappings, Mapping{Start: start, End: start + addr.Runtime(s.FileSize), Offset: s.Offset, Path: file.Path})
			}
		}
	})
	if page := e.trampoline &^ (pageSize - 1); page != 0 {
		mappings = append(mappings, Mapping{Start: page, End: page + pageSize, Path: SignalPage})
	}
	return mappings, err
}

func (e *Emulated) entry() (entry addr.Runtime, err error) {
	err = e.eachFile(func(file *object.File, bias addr.Runtime) {
		if file.Path == e.path {
			entry = bias + addr.Runtime(file.Entry)
		}
	})
	return entry, err
}

// eachFile visits the program and its libraries. The bias leads from a file's addresses to the process's.
func (e *Emulated) eachFile(visit func(file *object.File, bias addr.Runtime)) error {
	text, err := os.ReadFile(e.procFile("maps"))
	seen := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		var start uint64
		_, path, named := strings.Cut(strings.TrimSpace(line), "/")
		if _, err := fmt.Sscanf(line, "%x-", &start); err != nil {
			return err
		}
		if !named || seen[path] || start-guestBase >= guestBase {
			continue
		}
		seen[path] = true
		file, err := object.Open("/" + path)
		if err != nil {
			continue // the loader's cache, or other data
		}
		visit(file, addr.Runtime(start-guestBase)-addr.Runtime(file.Segments[0].Addr&^(pageSize-1)))
		file.Close()
	}
	return err
}
