package format

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/skink-profiler/skink/internal/format/firefox"
)

// mistakenKinds are files that people pass in place of a profile, by their first bytes.
var mistakenKinds = []struct{ magic, what, advice string }{
	{"PERFILE2", "a perf.data file", "convert it with `skink import`"},
	{"skink journal", "the journal of a recording that did not finish", "recover the profile with `skink import`"},
	{"\x7fELF", "an ELF file, not a profile", "to profile a program, run `skink record -- PROGRAM`"},
	{"\xff\xfe", "UTF-16 text", "save it as UTF-8"},
	{"\xfe\xff", "UTF-16 text", "save it as UTF-8"},
	{"PK\x03\x04", "a zip archive", "unpack it first"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it first"},
	{"\xfd7zXZ\x00", "compressed with xz", "unpack it first"},
	{gzipMagic, "gzipped twice", "unpack it first"},
}

// checkKind refuses by its first bytes what cannot be a profile, before the rest is read.
func checkKind(head []byte) error {
	for _, kind := range mistakenKinds {
		if bytes.HasPrefix(head, []byte(kind.magic)) {
			return fmt.Errorf("it is %s; %s", kind.what, kind.advice)
		}
	}
	text := bytes.TrimLeft(bytes.TrimPrefix(head, []byte(byteOrderMark)), " \t\r\n")
	switch {
	case len(text) == 0 && len(head) < headSize:
		return errors.New("it is empty; " + adviceDamage)
	case len(text) > 0 && text[0] != '{' && !bytes.HasPrefix(head, []byte(slabMagic)):
		return firefox.ErrNotProfile
	}
	return nil
}
