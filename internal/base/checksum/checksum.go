// Package checksum tells whether a source file is the one that was compiled.
package checksum

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// ErrEdited reports that a source file is there, but that its lines may not be those of the recorded code.
var ErrEdited = errors.New("it has changed since it was compiled")

// Sum is an algorithm and a digest in hex, as in "md5:d41d…". The empty Sum says nothing.
type Sum string

// Unknown stands for a file that is not, or may not be, what was compiled. No text matches it.
const Unknown Sum = "unknown"

// The algorithms that compilers use.
const (
	MD5    = "md5"
	SHA1   = "sha1"
	SHA256 = "sha256"
)

// New returns a compiler's digest as a Sum. Assemblers write zeros for none.
func New(algorithm string, digest []byte) Sum {
	if !slices.ContainsFunc(digest, func(b byte) bool { return b != 0 }) {
		return ""
	}
	return Sum(algorithm + ":" + hex.EncodeToString(digest))
}

// Of returns a text's Sum.
func Of(text []byte) Sum { return compute(SHA256, text) }

func compute(algorithm string, text []byte) Sum {
	switch algorithm {
	case MD5:
		return New(MD5, new(md5.Sum(text))[:])
	case SHA1:
		return New(SHA1, new(sha1.Sum(text))[:])
	}
	return New(SHA256, new(sha256.Sum256(text))[:])
}

// Matches reports whether text has this Sum, with the line ends of either Unix or Windows.
func (s Sum) Matches(text []byte) bool {
	algorithm, _, _ := strings.Cut(string(s), ":")
	if compute(algorithm, text) == s {
		return true
	}
	unix := bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return compute(algorithm, unix) == s || compute(algorithm, bytes.ReplaceAll(unix, []byte("\n"), []byte("\r\n"))) == s
}
