package locate

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/bits"
	"path"
	"path/filepath"
	"strings"

	"github.com/skink-profiler/skink/internal/binary/object"
)

// Check returns why a file is neither the build's binary nor its debug file, as a clause.
func (b Build) Check(file *object.File) error {
	b, err := b.Clean()
	if err == nil && madeUpFrom(file, b.ID) {
		b.ID = file.ID()
	} else if b.Recorded {
		b.ID = b.ID.Restored(file.ID())
	}
	return cmp.Or(err, checkArch(file, b.Arch), checkID(file, b.ID))
}

// madeUpFrom reports whether id is what a dump's writer states for an ELF file that has no build ID:
// Breakpad a hash of the start of its code, and lldb its checksum.
func madeUpFrom(file *object.File, id object.ID) bool {
	const checksumDigits = 8
	own := file.ID()
	if file.Kind != object.ELF || own.Code != "" {
		return false
	}
	return own.Debug != "" && own.Debug == id.Debug ||
		len(id.Code) == checksumDigits && id.Code == fmt.Sprintf("%08x", bits.ReverseBytes32(crc32.ChecksumIEEE(file.Bytes())))
}

// NamedIn lists the files that have the name of a path's last element, in folders and not below them.
func NamedIn(folders []string, path string) (paths []string) {
	if name := BaseName(path); isPlainName(name) {
		for _, folder := range folders {
			paths = append(paths, inAnyCase(folder, name))
		}
	}
	return existing(paths)
}

// FoldersWith lists the folders in which the file with that path on another machine may be.
func (f *Finder) FoldersWith(stated string) (folders []string) {
	f = f.orZero()
	paths := f.onThisMachine(stated)
	for _, folder := range f.Folders {
		paths = append(paths, folder.named(BaseName(stated))...)
	}
	for _, path := range paths {
		folders = append(folders, filepath.Dir(path))
	}
	return folders
}

// BreakpadCandidates lists the Breakpad files in the folders that may be a Windows binary's.
// It serves a caller that lacks the debug ID, and checks the code ID itself.
func (f *Finder) BreakpadCandidates(name string) (paths []string) {
	for _, folder := range f.orZero().Folders {
		paths = append(paths, folder.named(strings.TrimSuffix(name, path.Ext(name))+".sym")...)
		paths = append(paths, folder.named(name+".sym")...)
	}
	return unique(paths)
}
