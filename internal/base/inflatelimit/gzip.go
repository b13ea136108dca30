package inflatelimit

import (
	"bufio"
	"io"

	"github.com/klauspost/compress/gzip"
)

// Reader gives the content of a gzip stream, and fails once that has grown past its Limit.
type Reader struct {
	Limit            Limit // may be changed once the first bytes have told what the content is
	stored, inflated counter
}

// Gunzip reads a gzip header, and returns a Reader with the usual limit.
func Gunzip(r io.Reader) (z *Reader, err error) {
	z = &Reader{Limit: Usual, stored: counter{r: r}}
	if z.inflated.r, err = gzip.NewReader(bufio.NewReaderSize(&z.stored, 32<<10)); err != nil {
		return nil, err
	}
	return z, nil
}

func (z *Reader) Read(p []byte) (int, error) {
	if err := z.Limit.Check(z.inflated.n, z.stored.n); err != nil {
		return 0, err
	}
	return z.inflated.Read(p)
}

type counter struct {
	r io.Reader
	n uint64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += uint64(n)
	return n, err
}
