// Package kallsyms names kernel addresses from the text of /proc/kallsyms.
// Of skink's packages it imports only addr. A Table is safe for concurrent use.
package kallsyms

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"
	"sort"
	"strconv"

	"github.com/skink-profiler/skink/internal/addr"
)

const (
	path = "/proc/kallsyms"
	// The list gives no sizes. An address this far past a symbol is in code that has none.
	maxFunctionSize = 128 << 10
)

// Table is the kernel's symbols in order of address. The zero value names nothing.
type Table struct {
	starts  []addr.Runtime // of the kernel's code, under its two names
	symbols []symbol
	names   []byte
}

type symbol struct {
	address    addr.Runtime
	name, size uint32 // in names; the size is 0 for data
}

// Running returns the symbols of the running kernel, or none if they are hidden.
func Running() *Table {
	file, err := os.Open(path)
	if err != nil {
		return &Table{}
	}
	defer file.Close()
	return Parse(file)
}

// Visible reports, cheaply, whether this user is shown the kernel's addresses.
func Visible() bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return len(Parse(io.LimitReader(file, 2048)).symbols) > 0 // hidden ones read as zero
}

// Parse reads lines of "address type name [module]", and skips any others.
func Parse(r io.Reader) *Table {
	t := &Table{}
	for lines := bufio.NewScanner(r); lines.Scan(); {
		digits, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		address, err := strconv.ParseUint(string(digits), 16, 64)
		if err != nil || address == 0 || len(rest) < 3 {
			continue
		}
		name, _, _ := bytes.Cut(rest[2:], []byte("\t"))
		if bytes.HasPrefix(name, []byte("$")) {
			continue // an ARM mapping symbol
		}
		if string(name) == "_text" || string(name) == "_stext" {
			t.starts = append(t.starts, addr.Runtime(address))
		}
		if bytes.IndexByte([]byte("tTwW"), rest[0]) < 0 {
			name = nil
		}
		t.symbols = append(t.symbols, symbol{addr.Runtime(address), uint32(len(t.names)), uint32(len(name))})
		t.names = append(t.names, name...)
	}
	// Of several names for one address the kernel lists its own choice first.
	slices.SortStableFunc(t.symbols, func(a, b symbol) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(min(b.size, 1), min(a.size, 1)))
	})
	t.symbols = slices.CompactFunc(t.symbols, func(a, b symbol) bool { return a.address == b.address })
	return t
}

// StartsAt reports whether the kernel's code began at a. A kernel moves with every boot, so this tells whose list it is.
func (t *Table) StartsAt(a addr.Runtime) bool { return slices.Contains(t.starts, a) }

// Lookup returns the function that holds a, and how far into it a is.
func (t *Table) Lookup(a addr.Runtime) (name string, offset uint32, ok bool) {
	i := sort.Search(len(t.symbols), func(i int) bool { return t.symbols[i].address > a }) - 1
	if i < 0 {
		return "", 0, false
	}
	s := t.symbols[i]
	name = string(t.names[s.name:][:s.size])
	if s.size == 0 || a-s.address > maxFunctionSize || name == "_etext" || name == "_einittext" {
		return "", 0, false
	}
	return name, uint32(a - s.address), true
}
