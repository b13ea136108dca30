package locate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/skink-profiler/skink/internal/object"
)

var errStripped = errors.New("it is stripped too")

// wanted is what tells the right debug file from others, and where its binary is.
type wanted struct {
	binary  *object.File // may be nil
	path    string
	id      object.ID
	link    object.DebugLink
	hasLink bool
}

func wantedFor(binary *object.File, id object.ID) wanted {
	w := wanted{binary: binary, path: binary.Path, id: id}
	w.link, w.hasLink = binary.DebugLink()
	return w
}

// names lists what the debug file may be called in a folder.
func (w wanted) names() (names []string) {
	for _, path := range spellings(w.path) {
		names = append(names, withDebugSuffixes(filepath.Base(path))...)
	}
	if w.hasLink {
		names = append(names, filepath.Base(w.link.Name))
	}
	return names
}

// check returns why file is not the wanted one, or nil if it is.
func (w wanted) check(file *object.File) error {
	switch {
	case file.Damage != nil:
		return file.Damage
	case w.id.Code != "" && file.ID().Code != "":
		if err := checkID(file, w.id); err != nil {
			return err
		}
	case w.sameCode(file):
	case !w.hasLink:
		return errors.New("it has no build ID to check, and not the same code")
	default:
		if sum := crc32.ChecksumIEEE(file.Bytes()); sum != w.link.CRC {
			return fmt.Errorf("it is from another build: its checksum is %08x, not %08x", sum, w.link.CRC)
		}
	}
	if !file.HasDebugInfo() && file.Symbols() == nil && file.Section(".debug_frame") == nil {
		return errStripped
	}
	return nil
}

// sameCode tells the unstripped copy of a binary that has no build ID.
func (w wanted) sameCode(file *object.File) bool {
	if w.binary == nil {
		return false
	}
	ours, theirs := w.binary.Section(".text"), file.Section(".text")
	if ours == nil || theirs == nil || ours.Addr != theirs.Addr {
		return false
	}
	a, _ := ours.Data()
	b, _ := theirs.Data()
	return len(a) > 0 && bytes.Equal(a, b)
}

// checkID compares build IDs if id has one, and otherwise debug IDs.
func checkID(file *object.File, id object.ID) error {
	if file.Damage != nil {
		return file.Damage
	}
	kind, has, want := "build ID", file.ID().Code, id.Code
	if want == "" {
		kind, has, want = "debug ID", file.ID().Debug, id.Debug
	}
	if has != want {
		return fmt.Errorf("it is from another build: its %s is %s, not %s", kind, cmp.Or(has, "missing"), want)
	}
	return nil
}

func checkBinary(file *object.File, id object.ID) error {
	if file.Section(".text") == nil && len(file.Sections) > 0 {
		return errors.New("it holds no code")
	}
	return checkID(file, id)
}

// cleanID returns an ID from outside in its usual letter case. Only hex digits may become part of a path or URL.
func cleanID(id object.ID) (object.ID, error) {
	const fewestDigits, mostDigits, mostCodeDigits = 33, 40, 128
	id = object.ID{Debug: strings.ToUpper(id.Debug), Code: strings.ToLower(id.Code)}
	if n := len(id.Debug); n < fewestDigits || n > mostDigits || !isHex(id.Debug) {
		return id, errors.New("its debug ID is not 33 to 40 hexadecimal digits")
	}
	if len(id.Code) > mostCodeDigits || !isHex(id.Code) {
		id.Code = ""
	}
	return id, nil
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF") == "" }

// isPlainName reports whether a name from outside is one element of a path, on any system.
func isPlainName(name string) bool {
	return name != "." && filepath.IsLocal(name) && !strings.ContainsAny(name, "/\\\x00")
}

// open returns the binary at path if check accepts it.
func open(path string, check func(*object.File) error) (*object.File, error) {
	file, err := object.Open(path)
	if err != nil {
		return nil, cause(path, err)
	}
	if fault := object.Guard(func() { err = check(file) }); fault != nil || err != nil {
		file.Close()
		return nil, cmp.Or(fault, err)
	}
	return file, nil
}

// cause strips an error of its path, which the Attempt has already.
func cause(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return ErrAbsent
	}
	if _, text, ok := strings.Cut(err.Error(), path+": "); ok {
		return errors.New(text)
	}
	return err
}
