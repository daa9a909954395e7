package raftlog

import (
	"encoding/binary"
	"slices"

	"github.com/hashicorp/raft"

	"skerry/internal/checksum"
)

// A record is a header and a body. The body is the entry's extensions and data, padded with zeros to recordAlignment.
// These are the offsets of the header's fields, which are little-endian. The first field is the checksum of the others.
const (
	bodyChecksumAt     = 4  // uint32
	dataLengthAt       = 8  // uint32
	extensionsLengthAt = 12 // uint16
	typeAt             = 14 // uint8, followed by an unused byte
	indexAt            = 16 // uint64
	termAt             = 24 // uint64
	syncedIndexAt      = 32 // uint64, the last index that was safe on disk when the record was written
	headerSize         = 40
)

const (
	recordAlignment = 8
	// sectorSize is what a disk writes whole or not at all.
	sectorSize = 512
)

var byteOrder = binary.LittleEndian

func alignUp(size int) int { return (size + recordAlignment - 1) / recordAlignment * recordAlignment }

func recordSize(entry *raft.Log) int {
	return alignUp(headerSize + len(entry.Extensions) + len(entry.Data))
}

// appendRecord adds the record of an entry to buffer.
func appendRecord(buffer []byte, entry *raft.Log, syncedIndex uint64) []byte {
	start := len(buffer)
	buffer = append(buffer, make([]byte, recordSize(entry))...)
	header := buffer[start : start+headerSize]
	body := buffer[start+headerSize:]

	copy(body, entry.Extensions)
	copy(body[len(entry.Extensions):], entry.Data)
	byteOrder.PutUint32(header[bodyChecksumAt:], checksum.Castagnoli.Sum(body))
	byteOrder.PutUint32(header[dataLengthAt:], uint32(len(entry.Data)))
	byteOrder.PutUint16(header[extensionsLengthAt:], uint16(len(entry.Extensions)))
	header[typeAt] = byte(entry.Type)
	byteOrder.PutUint64(header[indexAt:], entry.Index)
	byteOrder.PutUint64(header[termAt:], entry.Term)
	byteOrder.PutUint64(header[syncedIndexAt:], syncedIndex)
	checksum.Castagnoli.Seal(header)
	return buffer
}

// startsWithHeader reports whether data starts with a sound header.
func startsWithHeader(data []byte) bool {
	if len(data) < headerSize || byteOrder.Uint64(data[indexAt:]) == 0 {
		return false
	}
	_, ok := checksum.Castagnoli.Open(data[:headerSize])
	return ok
}

// readRecord decodes the record that data starts with. The entry shares data's memory.
// If the record is bad, size is as much of it as can be told, and may reach past the end of data.
func readRecord(data []byte) (entry raft.Log, size int, ok bool) {
	if !startsWithHeader(data) {
		return raft.Log{}, headerSize, false
	}
	dataStart := headerSize + int(byteOrder.Uint16(data[extensionsLengthAt:]))
	dataEnd := dataStart + int(byteOrder.Uint32(data[dataLengthAt:]))
	size = alignUp(dataEnd)
	if size > len(data) {
		return raft.Log{}, size, false
	}
	if byteOrder.Uint32(data[bodyChecksumAt:]) != checksum.Castagnoli.Sum(data[headerSize:size]) {
		return raft.Log{}, size, false
	}
	entry = raft.Log{
		Index:      byteOrder.Uint64(data[indexAt:]),
		Term:       byteOrder.Uint64(data[termAt:]),
		Type:       raft.LogType(data[typeAt]),
		Extensions: data[headerSize:dataStart],
		Data:       data[dataStart:dataEnd],
	}
	return entry, size, true
}

// isTornWrite reports whether a bad record is a write that a crash cut short, which nobody was promised, rather than
// damage. The record lies at offset in the file, and should have held the entry at index.
//
// Files are filled with zeros ahead of use. So a torn record reaches past the end of the file, or is all zeros in at
// least one sector. And no later record can say that it had been synced.
func isTornWrite(file []byte, offset, size int, index uint64) bool {
	for at := offset + recordAlignment; at < len(file); at += recordAlignment {
		if startsWithHeader(file[at:]) && byteOrder.Uint64(file[at+syncedIndexAt:]) >= index {
			return false
		}
	}
	end := offset + size
	if end > len(file) {
		return true
	}
	for at := offset; at < end; {
		nextSector := (at/sectorSize + 1) * sectorSize
		if allZero(file[at:min(nextSector, end)]) {
			return true
		}
		at = nextSector
	}
	return false
}

func allZero(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
}
