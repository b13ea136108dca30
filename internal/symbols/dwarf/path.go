package dwarf

import (
	"strings"

	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// What a field of a directory or file entry holds (7.22).
const (
	lnctPath           = 1
	lnctDirectoryIndex = 2
	lnctMD5            = 5
)

// fileEntry is a file name, left where it is stored until a lookup needs it.
type fileEntry struct {
	name uint64
	md5  uint64 // its offset in the section, or 0
	dir  uint32
	form form
}

// readFiles reads a line table's directories and files. Before DWARF 5 both count from one.
func (t *lineTable) readFiles(c *cursor.Cursor) {
	if t.version >= 5 {
		t.dirs = t.readEntries(c)
		t.files = t.readEntries(c)
		return
	}
	t.dirs, t.files = make([]fileEntry, 1), make([]fileEntry, 1)
	for at := c.Pos(); len(c.CString()) > 0; at = c.Pos() {
		t.dirs = append(t.dirs, fileEntry{name: at, form: formString})
	}
	for at := c.Pos(); len(c.CString()) > 0; at = c.Pos() {
		t.files = append(t.files, fileEntry{name: at, form: formString, dir: uint32(c.ULEB())})
		c.ULEB() // time
		c.ULEB() // size
	}
}

func (t *lineTable) readEntries(c *cursor.Cursor) []fileEntry {
	type column struct {
		content uint64
		form    form
	}
	columns := make([]column, c.U8())
	for i := range columns {
		columns[i] = column{c.ULEB(), readForm(c)}
	}
	count := c.ULEB()
	if count > c.Len() {
		c.Failf("%d file names in %d bytes", count, c.Len())
		return nil
	}
	entries := make([]fileEntry, count)
	for i := 0; i < len(entries) && c.Err() == nil; i++ {
		for _, column := range columns {
			switch v := t.read(c, column.form); column.content {
			case lnctPath:
				entries[i].name, entries[i].form = v.n, v.form
			case lnctDirectoryIndex:
				entries[i].dir = uint32(v.n)
			case lnctMD5:
				if v.form == formData16 {
					entries[i].md5 = v.n
				}
			}
		}
	}
	return entries
}

// path returns a file's whole path, or nothing if the table has no such file or cannot spell it.
func (t *lineTable) path(index uint32) string {
	if uint64(index) >= uint64(len(t.files)) {
		return ""
	}
	path, ok := t.paths[index]
	if !ok {
		if t.paths == nil {
			t.paths = map[uint32]string{}
		}
		path = t.spell(t.files[index])
		t.paths[index] = path
	}
	return path
}

// checksum returns what the table states for a file that a lookup has named.
func (t *lineTable) checksum(path string) checksum.Sum {
	const size = 16
	for index, known := range t.paths {
		if at := t.files[index].md5; known == path && at != 0 {
			c := t.unit.file.line.at(at)
			return checksum.New(checksum.MD5, c.Bytes(size))
		}
	}
	return ""
}

// spell puts a file's directory before its name, and the compiler's before that, until the path is absolute.
func (t *lineTable) spell(f fileEntry) string {
	u := t.unit
	path, err := u.text(value{f.form, f.name}, u.file.line)
	prepend := func(v value, home *section) {
		if err == nil && path != "" && !isAbsolute(path) {
			var dir string
			dir, err = u.text(v, home)
			path = join(dir, path)
		}
	}
	if uint64(f.dir) < uint64(len(t.dirs)) {
		prepend(value{t.dirs[f.dir].form, t.dirs[f.dir].name}, u.file.line)
	}
	// In DWARF 5 the first directory is the compiler's.
	if t.version < 5 || f.dir != 0 {
		prepend(u.compDir, u.file.info)
	}
	if err != nil {
		return ""
	}
	return path
}

// isAbsolute knows the paths of every system, since the compiler may have run on another.
func isAbsolute(path string) bool {
	hasDrive := len(path) > 2 && path[1] == ':' && (path[2] == '/' || path[2] == '\\')
	return hasDrive || strings.HasPrefix(path, "/") || strings.HasPrefix(path, `\\`)
}

// join leaves "." and ".." in place: what they mean depends on links in the compiler's file system.
func join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") || strings.HasSuffix(dir, `\`) {
		return dir + name
	}
	return dir + "/" + name
}
