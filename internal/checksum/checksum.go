// Package checksum guards a block of stored bytes with a CRC-32 in its first four bytes.
package checksum

import (
	"encoding/binary"
	"hash/crc32"
	"sync"
)

// Size is the length of the checksum at the start of a block.
const Size = 4

// Scheme is a polynomial and a byte order. A file keeps the scheme that it was released with.
type Scheme struct {
	table func() *crc32.Table
	order binary.ByteOrder
}

var (
	// IEEE is the scheme of the supervisor's journal and of history's rows.
	IEEE = newScheme(crc32.IEEE, binary.BigEndian)
	// Castagnoli is the scheme of the raft log and the vote.
	Castagnoli = newScheme(crc32.Castagnoli, binary.LittleEndian)
)

// newScheme makes its table at the first use, so that commands do not pay for it when they start.
func newScheme(polynomial uint32, order binary.ByteOrder) Scheme {
	table := sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(polynomial) })
	return Scheme{table: table, order: order}
}

// Sum returns the checksum of data.
func (s Scheme) Sum(data []byte) uint32 { return crc32.Checksum(data, s.table()) }

// Append adds a block that holds body to buffer.
func (s Scheme) Append(buffer, body []byte) []byte {
	start := len(buffer)
	buffer = append(buffer, make([]byte, Size)...)
	buffer = append(buffer, body...)
	s.Seal(buffer[start:])
	return buffer
}

// Seal overwrites the start of a block with the checksum of the rest.
func (s Scheme) Seal(block []byte) { s.order.PutUint32(block, s.Sum(block[Size:])) }

// Open returns what follows the checksum of a block. It reports false if that is empty or damaged.
func (s Scheme) Open(block []byte) (body []byte, ok bool) {
	if len(block) <= Size || s.order.Uint32(block) != s.Sum(block[Size:]) {
		return nil, false
	}
	return block[Size:], true
}
