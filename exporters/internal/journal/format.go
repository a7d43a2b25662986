// Package journal keeps entries of bytes in a memory-mapped file, so that they
// outlive the process that wrote them. It does not know what they mean.
//
// Every change takes effect by one aligned store. A kill at any instruction
// therefore leaves each entry as it was before the change, or after it.
package journal

import (
	"encoding/json"
	"hash/crc32"
)

// A file is a fixed header, a label in JSON, and then pages. Numbers are in the writer's byte order.
const (
	// magic ends with the version of the format.
	magic = "\x00commitaudit-j\x001"

	labelSealAt = 16
	// usedAt holds the number of pages ever used, and above it that number's complement.
	usedAt  = 24
	wordsAt = 32
	labelAt = 64

	// A page starts with the seal of the entry that begins there, or 0, and the number of the entry's next page.
	pageBytes    = 128
	nextAt       = 8
	payloadAt    = 12
	payloadBytes = pageBytes - payloadAt

	// maxPages keeps a page's position within an int of 32 bits.
	maxPages = 1<<24 - 1<<16
)

// Word names a number in the header.
type Word int

// The words. Their meaning is the writer's.
const (
	Count Word = iota
	Clock
	State
	// overflowed is set once an entry has not fitted.
	overflowed
)

func (w Word) at() int { return wordsAt + 8*int(w) }

type label struct {
	// Boot and Inode say where the writer's stores went. Only there are they sure to be found, all of them.
	Boot, Inode string
	Owner       json.RawMessage
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func seal(length, sum uint32) uint64 { return uint64(sum)<<32 | uint64(length) }

func sealOf(data []byte) uint64 { return seal(uint32(len(data)), crc32.Checksum(data, castagnoli)) }

func pagesAt(labelBytes int) int {
	return (labelAt + labelBytes + pageBytes - 1) / pageBytes * pageBytes
}
