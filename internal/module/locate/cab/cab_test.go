package cab

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

// sample returns skewed bytes with repeats near and far, and with what looks like x86 calls.
func sample(r *rand.Rand, size int) (data []byte) {
	for len(data) < size {
		switch kind := r.IntN(8); {
		case kind == 0:
			data = binary.LittleEndian.AppendUint32(append(data, 0xe8), uint32(r.IntN(4*size)-2*size))
		case kind < 4 && len(data) > 0:
			from := len(data) - 1 - r.IntN(min(len(data), 1<<r.IntN(22)))
			for i := range r.IntN(1 << r.IntN(10)) {
				data = append(data, data[from+i])
			}
		default:
			data = append(data, byte(r.IntN(1<<r.IntN(9))))
		}
	}
	return data[:size]
}

// gcab packs content with those flags.
func gcab(t testing.TB, content []byte, flags ...string) []byte {
	dir := t.TempDir()
	file, cabinet := filepath.Join(dir, "a.pdb"), filepath.Join(dir, "a.pd_")
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.Output(t, "gcab", append(flags, "--create", "--nopath", cabinet, file)...)
	packed, err := os.ReadFile(cabinet)
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

// wrap makes a cabinet of one file around blocks that each stand for a whole frame, but for the last.
func wrap(method uint16, size int, blocks [][]byte) []byte {
	const filesAt, blocksAt = 44, 62
	var body []byte
	for i, block := range blocks {
		sizes := uint32(len(block) | min(size-i*frameSize, frameSize)<<16)
		body, _ = binary.Append(body, binary.LittleEndian, []uint32{checksum(block) ^ sizes, sizes})
		body = append(body, block...)
	}
	cabinet := []byte(magic)
	for _, fields := range []any{
		[]uint32{0, uint32(blocksAt + len(body)), 0, filesAt, 0}, []uint16{0x103, 1, 1, 0, 0, 0},
		uint32(blocksAt), []uint16{uint16(len(blocks)), method},
		[]uint32{uint32(size), 0}, []uint16{0, 0x21, 0, 0}, []byte("a\x00"), body,
	} {
		cabinet, _ = binary.Append(cabinet, binary.LittleEndian, fields)
	}
	return cabinet
}

func wantContent(t *testing.T, cabinet, want []byte) {
	t.Helper()
	var got bytes.Buffer
	if err := Extract(&got, cabinet); err != nil || !bytes.Equal(got.Bytes(), want) {
		t.Fatalf("got %d bytes that are not the %d that were packed: %v", got.Len(), len(want), err)
	}
}

func TestUnpacksWhatGcabPacks(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, frameSize, frameSize + 1, 200_003} {
		content := sample(r, size)
		wantContent(t, gcab(t, content), content)
		wantContent(t, gcab(t, content, "--zip"), content)
	}
}

func TestMSZIPRefersToEarlierBlocks(t *testing.T) {
	content := sample(rand.New(rand.NewPCG(3, 4)), 3*frameSize+5)
	var blocks [][]byte
	for at := 0; at < len(content); at += frameSize {
		block := bytes.NewBufferString("CK")
		w, _ := flate.NewWriterDict(block, flate.BestCompression, content[:at])
		_, _ = w.Write(content[at:min(at+frameSize, len(content))])
		_ = w.Close()
		blocks = append(blocks, block.Bytes())
	}
	wantContent(t, wrap(methodMSZIP, len(content), blocks), content)
}

func TestSaysWhatIsWrong(t *testing.T) {
	good := wrap(methodStored, 5, [][]byte{[]byte("hello")})
	with := func(at int, value byte) []byte {
		changed := bytes.Clone(good)
		changed[at] = value
		return changed
	}
	for want, cabinet := range map[string][]byte{
		"no cabinet":        []byte("<html>"),
		"checksum":          with(len(good)-1, 'x'),
		"Quantum":           with(42, methodQuantum),
		"no window":         with(42, methodLZX),
		"part of a set":     with(30, 2),
		"holds no file":     with(28, 0),
		"blocks end before": with(46, 0x7f),
		"inflates too far":  with(47, 0x7f),
	} {
		if err := Extract(io.Discard, cabinet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	for size := range good {
		if Extract(io.Discard, good[:size]) == nil {
			t.Errorf("the first %d bytes pass for a whole cabinet", size)
		}
	}
}

func FuzzExtract(f *testing.F) {
	f.Add(wrap(methodStored, 5, [][]byte{[]byte("hello")}))
	f.Add(wrap(methodMSZIP, 1, [][]byte{[]byte("CK\x4b\x04\x00")}))
	f.Fuzz(func(t *testing.T, cabinet []byte) {
		var out bytes.Buffer
		if Extract(&out, cabinet) == nil {
			if at := binary.LittleEndian.Uint32(cabinet[16:]); uint32(out.Len()) != binary.LittleEndian.Uint32(cabinet[at:]) {
				t.Errorf("%d bytes are not what the cabinet states", out.Len())
			}
		}
	})
}
