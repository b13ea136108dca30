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

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/binary/object"
)

var errStripped = errors.New("it is stripped too")

// wanted is what tells the right debug file from others, and where its binary is.
type wanted struct {
	binary  *object.File // may be nil
	path    string
	id      object.ID
	link    object.DebugLink
	hasLink bool
	pdb     string // the path in a PE file's CodeView record
}

func wantedFor(binary *object.File, id object.ID) wanted {
	w := wanted{binary: binary, path: binary.Path, id: id, pdb: binary.PDBPath()}
	w.link, w.hasLink = binary.DebugLink()
	return w
}

// names lists what the debug file may be called in a folder.
func (w wanted) names() (names []string) {
	if w.pdb != "" {
		names = append(names, BaseName(w.pdb))
	}
	for _, path := range spellings(w.path) {
		if name := filepath.Base(path); w.pdb == "" {
			names = append(names, withDebugSuffixes(name)...)
		} else {
			names = append(names, name+".debug")
		}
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
	case w.hasStrongID(file):
		if err := checkID(file, w.id); err != nil {
			return err
		}
	case w.sameCode(file):
	case !w.hasLink:
		return errors.New("it has no build ID to check, and not the same code")
	default:
		if sum := crc32.ChecksumIEEE(file.Bytes()); sum != w.link.CRC {
			return &object.OtherBuildError{Part: "checksum", Has: fmt.Sprintf("%08x", sum), Want: fmt.Sprintf("%08x", w.link.CRC)}
		}
	}
	switch {
	case file.HasDebugInfo():
	case file.Kind != object.ELF && w.binary != nil && len(file.Bytes()) <= len(w.binary.Bytes()):
		return errStripped // such a binary keeps a symbol table, so a mere copy would pass for more
	case file.Symbols() == nil && file.Section(".debug_frame") == nil:
		return errStripped
	}
	return nil
}

// hasStrongID reports whether IDs decide if file is the debug file. Stripping changes a PE file's code ID.
func (w wanted) hasStrongID(file *object.File) bool {
	switch file.Kind {
	case object.PDB:
		return true
	case object.PE:
		return w.id.Debug != "" && file.ID().Debug != ""
	default:
		return w.id.Code != "" && file.ID().Code != ""
	}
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

// checkID returns why a file is not of a build. A damaged one may state any ID.
func checkID(file *object.File, id object.ID) error {
	return cmp.Or(file.Damage, id.Check(file.ID(), file.Kind))
}

func checkCode(file *object.File) error {
	if !file.HasCode() {
		return errors.New("it holds no code")
	}
	return nil
}

func checkArch(file *object.File, want arch.Arch) error {
	// Windows runs x86 and x86-64 modules inside processes of other kinds.
	if file.Kind != object.PE && file.Kind != object.PDB && want != arch.Unknown && file.Arch != want {
		return fmt.Errorf("it is for %v, not %v", file.Arch, want)
	}
	return nil
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF") == "" }

// isPlainName reports whether a name from outside is one element of a path, on any system.
func isPlainName(name string) bool {
	return name != "." && filepath.IsLocal(name) && !strings.ContainsAny(name, "/\\\x00")
}

// criterion tells the wanted file from others. The ID picks the slice of a universal binary.
type criterion struct {
	id    object.ID
	check func(*object.File) error
}

// open returns the binary at path if it is the wanted one.
func (c criterion) open(path string) (*object.File, error) {
	file, err := object.OpenSlice(path, object.Want{ID: c.id})
	if err != nil {
		return nil, cause(path, err)
	}
	return c.accept(file)
}

// accept closes a file that is not the wanted one.
func (c criterion) accept(file *object.File) (*object.File, error) {
	if err := object.Guarded(func() error { return c.check(file) }); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// checkDownload checks only the ID, since a file that is right but of no use is not worth asking for again.
func (c criterion) checkDownload(path string) error {
	file, err := criterion{c.id, func(file *object.File) error { return checkID(file, c.id) }}.open(path)
	if err == nil {
		file.Close()
	}
	return err
}

// IsAbsent reports whether an error from opening a path means that nothing is there.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// cause strips an error of its path, which the Attempt has already.
func cause(path string, err error) error {
	if IsAbsent(err) {
		return ErrAbsent
	}
	if _, text, ok := strings.Cut(err.Error(), path+": "); ok {
		return errors.New(text)
	}
	return err
}
