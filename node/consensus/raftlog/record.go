package raftlog

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"
)

// A record is a header, then the entry's extensions and data, padded to alignment.
// The header holds, little-endian:
//
//	 0  CRC of the rest of the header    16  index
//	 4  CRC of the body                  24  term
//	 8  length of the data               32  the last index that was synced when this was written
//	12  length of the extensions (2 bytes), type (1), unused (1)
const (
	headerSize = 40
	alignment  = 8
	sectorSize = 512 // What a disk writes whole or not at all.
)

var order = binary.LittleEndian

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func appendRecord(buffer []byte, entry *raft.Log, synced uint64) []byte {
	start := len(buffer)
	buffer = append(buffer, make([]byte, headerSize)...)
	buffer = append(append(buffer, entry.Extensions...), entry.Data...)
	buffer = append(buffer, make([]byte, -len(buffer)&(alignment-1))...)
	record := buffer[start:]
	order.PutUint32(record[4:], checksum(record[headerSize:]))
	order.PutUint32(record[8:], uint32(len(entry.Data)))
	order.PutUint16(record[12:], uint16(len(entry.Extensions)))
	record[14] = byte(entry.Type)
	order.PutUint64(record[16:], entry.Index)
	order.PutUint64(record[24:], entry.Term)
	order.PutUint64(record[32:], synced)
	order.PutUint32(record, checksum(record[4:headerSize]))
	return buffer
}

func validHeader(data []byte) bool {
	return len(data) >= headerSize && order.Uint64(data[16:]) != 0 && order.Uint32(data) == checksum(data[4:headerSize])
}

// readRecord decodes the record that data starts with. The entry shares data's memory.
// If the record is bad, size is as much of it as can be told, and may reach past the end of data.
func readRecord(data []byte) (entry raft.Log, size int, ok bool) {
	if !validHeader(data) {
		return entry, headerSize, false
	}
	split := headerSize + int(order.Uint16(data[12:]))
	end := split + int(order.Uint32(data[8:]))
	size = end + -end&(alignment-1)
	if size > len(data) || order.Uint32(data[4:]) != checksum(data[headerSize:size]) {
		return entry, size, false
	}
	return raft.Log{
		Index:      order.Uint64(data[16:]),
		Term:       order.Uint64(data[24:]),
		Type:       raft.LogType(data[14]),
		Extensions: data[headerSize:split],
		Data:       data[split:end],
	}, size, true
}

// torn reports whether the bad record at offset is a write that a crash cut
// short, which nobody was promised, rather than damage. Files are filled with
// zeros ahead of use, so such a record is blank in at least one sector or reaches
// past the end of the file, and no later record says that it had been synced.
func torn(file []byte, offset, size int, index uint64) bool {
	for at := offset + alignment; at < len(file); at += alignment {
		if validHeader(file[at:]) && order.Uint64(file[at+32:]) >= index {
			return false
		}
	}
	if offset+size > len(file) {
		return true
	}
	for at, end := offset, offset+size; at < end; {
		next := min((at/sectorSize+1)*sectorSize, end)
		if blank(file[at:next]) {
			return true
		}
		at = next
	}
	return false
}

func blank(data []byte) bool { return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) }
