// Package wire is the layout of a ring of markers, which writers in Go and the reader share.
//
// docs/internals/annotations.md specifies it, and include/skink.h has the same in C. Programs carry it with them, so
// version 1 can never change.
package wire

import (
	"strconv"
	"sync/atomic"
	"unsafe"
)

// What identifies a ring.
const (
	FileName = "skink-markers"
	Magic    = 0x6b6e6b73
	Version  = 1
)

// Header starts a ring's file, and the words follow it. Positions count words, and wrap at 2^32.
type Header struct {
	Magic, Version, Words uint32
	PID                   uint32        // as the process knows itself
	On                    atomic.Uint32 // 0 tells writers not to bother
	Lease                 atomic.Uint32 // the second from which the recorder counts as gone; 0 if none has come
	Limit                 atomic.Uint32 // how far Head may go, but for the reserve
	_                     [9]uint32
	Head                  atomic.Uint32
	Dropped               atomic.Uint32
	_                     [14]uint32
	Tail                  atomic.Uint32 // where one recorder leaves off for the next
	_                     [31]uint32
}

// Sizes and times.
const (
	HeaderBytes  = 256
	LeaseSeconds = 3
	MaxName      = 255 // bytes, also of a category
	MaxText      = 1024
)

// Kind says what a record is.
type Kind uint16

// The kinds. Those from End on may use the reserve.
const (
	Instant Kind = iota + 1
	Begin
	Counter
	End
	Pause
	Resume
	Save
)

// The words of a record. Its name, category and text follow, each padded to a word, and the whole to an even number.
const (
	WordStamp = iota // the complement of its position, written last
	WordSum
	WordKind // and the length in words, in the upper half
	WordTID
	WordTime
	_
	WordValue // a counter's float64, or the stamp of the Begin that an End ends
	_
	WordSizes // 8 bits each for the name and the category, 16 for the text
	FixedWords

	MaxRecordWords = 1024
)

// View lays the header and the words over a ring's memory.
func View(memory []byte) (*Header, []uint32) {
	return (*Header)(unsafe.Pointer(&memory[0])), unsafe.Slice((*uint32)(unsafe.Pointer(&memory[HeaderBytes])), (len(memory)-HeaderBytes)/4)
}

// Reserve returns how many of a ring's words lie past its limit.
func Reserve(words uint32) uint32 { return words / 8 }

// Sum adds a word to a record's checksum, which starts as its position and covers the words from WordKind on.
func Sum(sum, word uint32) uint32 { return sum*3 + word }

// Socket returns the abstract address at which the recorder of a process and its descendants takes rings.
func Socket(pid int) string { return "@skink-markers/" + strconv.Itoa(pid) }
