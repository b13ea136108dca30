package object

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/skink-profiler/skink/internal/base/cursor"
)

const arMagic, thinARMagic = "!<arch>\n", "!<thin>\n"

// Input is a file that was given to a linker: an object file or an ar archive of them, universal or not.
type Input struct {
	Path string
	Time int64 // of its last change, in Unix seconds

	members map[string][]InputMember // an object file is its own, with no name
	release func() error
}

// InputMember is an object file in an Input.
type InputMember struct {
	Time int64 // as an archive states it, or else the file's own
	path string
	data []byte
}

// Parse reads the object file. It lives until the Input is closed.
func (m InputMember) Parse() (*File, error) { return Parse(m.path, m.data) }

// OpenInput maps the file at path, and reads the part of it that is for the same processor as linked.
func OpenInput(path string, linked *File) (*Input, error) {
	file, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, release, err := mapWhole(path, file)
	if err != nil {
		return nil, err
	}
	in := &Input{Path: path, Time: info.ModTime().Unix(), release: release}
	if err := Guarded(func() error { return in.read(data, linked) }); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), release())
	}
	return in, nil
}

// Members returns the object files of a name, which an archive may have more than once.
func (in *Input) Members(name string) []InputMember { return in.members[name] }

// Close releases the file's mapping.
func (in *Input) Close() error { return in.release() }

func (in *Input) read(whole []byte, linked *File) error {
	data, err := Want{Arch: linked.Arch, Variant: linked.variant()}.slice(whole)
	if err != nil { // x86_64h links with plain x86_64
		data, err = Want{Arch: linked.Arch}.slice(whole)
	}
	in.members = map[string][]InputMember{}
	switch {
	case err != nil:
		return err
	case bytes.HasPrefix(data, []byte(thinARMagic)):
		return errors.New("it is a thin archive, which skink does not read")
	case bytes.HasPrefix(data, []byte(arMagic)):
		return in.readArchive(cursor.At("archive", data, uint64(len(arMagic))))
	}
	in.members[""] = []InputMember{{in.Time, in.Path, data}}
	return nil
}

// readArchive lists the members. BSD puts a long name before the content, and GNU into a member of its own.
func (in *Input) readArchive(c cursor.Cursor) error {
	const maxName = 1024
	field := func(size uint64) string { return strings.TrimRight(string(c.Bytes(size)), " ") }
	var longNames []byte
	for ; c.Len() > 0; c.Align(2) {
		name := field(16)
		time, _ := strconv.ParseInt(field(12), 10, 64) // GNU leaves it blank for the names
		c.Skip(6 + 6 + 8)                              // owner, group, mode
		size, err := strconv.ParseUint(field(10), 10, 64)
		if field(2) != "`\n" || err != nil {
			c.Failf("no member starts here")
		}
		content := c.Sub(size)
		if n, err := strconv.ParseUint(strings.TrimPrefix(name, "#1/"), 10, 64); err == nil && name[0] == '#' {
			name = strings.TrimRight(string(content.Bytes(n)), "\x00")
		} else if n, err := strconv.ParseUint(strings.TrimPrefix(name, "/"), 10, 64); err == nil && name[0] == '/' {
			text := cursor.At("member names", longNames, n)
			line, _, _ := bytes.Cut(text.Bytes(min(text.Len(), maxName)), []byte("/\n"))
			name = string(line)
		} else if name == "//" {
			longNames = content.Bytes(content.Len())
		} else {
			name = strings.TrimSuffix(name, "/")
		}
		if name != "" && c.Err() == nil {
			in.members[name] = append(in.members[name], InputMember{time, in.Path + "(" + name + ")", content.Bytes(content.Len())})
		}
	}
	if c.Err() != nil {
		return fmt.Errorf("the file is cut short or corrupt: %w", c.Err())
	}
	return nil
}
