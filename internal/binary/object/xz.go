package object

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/crc64"
	"io"

	"github.com/ulikunitz/xz/lzma"

	"github.com/skink-profiler/skink/internal/base/cursor"
	"github.com/skink-profiler/skink/internal/base/inflatelimit"
)

// maxXZSize bounds an embedded debug file. A browser's has some tens of megabytes.
const maxXZSize = 512 << 20

// The kinds of checksums (the .xz format, 2.1.1.2).
const (
	xzCRC32 = 1
	xzCRC64 = 4
)

type xzBlock struct {
	packed, check []byte
	size          uint64
}

// unxz reads the container itself, and leaves only LZMA2 to the library, whose
// reader would allocate for each block whatever dictionary its header asks for.
func unxz(stream []byte) ([]byte, error) {
	c := cursor.New("xz stream", stream)
	if string(c.Bytes(7)) != "\xfd7zXZ\x00\x00" {
		return nil, errors.New("it is not compressed with xz")
	}
	checkKind := c.U8() & 0xf
	c.Skip(4)
	var blocks []xzBlock
	var size uint64
	for words := c.U8(); words != 0; words = c.U8() { // zero starts the index
		c.Skip(4*uint64(words) + 3) // the rest of the header
		block := readXZBlock(&c, checkKind)
		blocks, size = append(blocks, block), size+block.size
	}
	if c.Err() != nil {
		return nil, c.Err()
	}
	if limit := min(maxXZSize, uint64(len(stream))*maxRatio); size > limit {
		return nil, fmt.Errorf("its %d bytes are over the limit of %d", size, limit)
	}
	if err := inflatelimit.Usual.Check(size, uint64(len(stream))); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	rest := data
	for _, block := range blocks {
		if err := block.unpack(rest[:block.size], checkKind); err != nil {
			return nil, fmt.Errorf("the compressed data is corrupt: %w", err)
		}
		rest = rest[block.size:]
	}
	return data, nil
}

// readXZBlock passes over LZMA2 chunks, each of which states its sizes less one.
func readXZBlock(c *cursor.Cursor, checkKind uint8) (block xzBlock) {
	const compressed, hasProperties = 0x80, 0xc0
	length := func() uint64 { return uint64(c.U8())<<8 + uint64(c.U8()) + 1 }
	start := *c
	for control := c.U8(); control != 0; control = c.U8() {
		size := length()
		stored := size
		if control >= compressed {
			size, stored = size+uint64(control&0x1f)<<16, length()
		}
		if control >= hasProperties {
			stored++
		}
		c.Skip(stored)
		block.size += size
	}
	block.packed = start.Bytes(c.Pos() - start.Pos())
	c.Align(4)
	if checkKind != 0 {
		block.check = c.Bytes(4 << ((checkKind - 1) / 3))
	}
	return block
}

func (b xzBlock) unpack(data []byte, checkKind uint8) error {
	r, err := lzma.Reader2Config{DictCap: max(len(data), lzma.MinDictCap)}.NewReader2(bytes.NewReader(b.packed))
	if err == nil {
		_, err = io.ReadFull(r, data)
	}
	stated := cursor.New("checksum", b.check)
	if err == nil && (checkKind == xzCRC32 && stated.U32() != crc32.ChecksumIEEE(data) ||
		checkKind == xzCRC64 && stated.U64() != crc64.Checksum(data, crc64.MakeTable(crc64.ECMA))) {
		return errors.New("its checksum is wrong")
	}
	return err
}
