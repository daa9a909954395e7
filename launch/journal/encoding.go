package journal

// This file has the layout of a journal's file, which is a row of frames and then zeros.
//
// A frame is four bytes of length, a checksum, and a Record of that length. The first frame gives the format. The next
// two are extents, which say how much of the file has been synced. A flaw within that part is damage. One beyond it
// is a write that a loss of power cut off. The first release wrote no extents.

import (
	"bytes"
	"encoding/binary"

	"skerry/internal/checksum"
	"skerry/internal/wire"
	"skerry/launch/protocol"
)

const (
	lengthSize      = 4
	frameHeaderSize = lengthSize + checksum.Size

	// The frames of the header have fixed sizes, so that an extent can be overwritten in place.
	formatFrameSize = 17
	extentFrameSize = 33
	extentCount     = 2
	headerSize      = formatFrameSize + extentCount*extentFrameSize

	// maxSalvagedFrame bounds the frames that are looked for behind damage, where any bytes may pass for a length.
	maxSalvagedFrame = 1 << 20
)

// extent is the synced length and the whole length of a file, as eight bytes each.
type extent [16]byte

func (e *extent) synced() int { return int(binary.BigEndian.Uint64(e[:8])) }
func (e *extent) size() int   { return int(binary.BigEndian.Uint64(e[8:])) }

func formatFrame() []byte { return appendFrame(nil, &Record{Format: protocol.Format}) }

func extentFrame(synced, size int) []byte {
	var e extent
	binary.BigEndian.PutUint64(e[:8], uint64(synced))
	binary.BigEndian.PutUint64(e[8:], uint64(size))
	return appendFrame(nil, &Record{Extent: &e})
}

func extentOffset(index int) int { return formatFrameSize + index*extentFrameSize }

func appendFrame(data []byte, record *Record) []byte {
	body := wire.Marshal(record)
	data = binary.BigEndian.AppendUint32(data, uint32(len(body)))
	return checksum.IEEE.Append(data, body)
}

// decodeFrame returns the record that data starts with and the size of its frame. The size is zero if there is no
// sound frame.
func decodeFrame(data []byte) (record Record, size int) {
	if len(data) <= frameHeaderSize {
		return Record{}, 0
	}
	size = frameHeaderSize + int(binary.BigEndian.Uint32(data))
	if size > len(data) {
		return Record{}, 0
	}
	body, ok := checksum.IEEE.Open(data[lengthSize:size])
	if !ok || wire.Unmarshal(body, &record) != nil {
		return Record{}, 0
	}
	return record, size
}

// decodeFile reports whether the records are all that were ever synced. If not, they are those that can be saved.
func decodeFile(data []byte) (records []Record, intact bool) {
	first, end := decodeFrame(data)
	if first.Format == 0 {
		return salvage(data), false
	}
	latest := latestExtent(data)
	if latest != nil {
		end = headerSize
	}
	records = []Record{first}
	for {
		record, size := decodeFrame(data[end:])
		if size == 0 {
			break
		}
		records = append(records, record)
		end += size
	}
	if latest != nil {
		intact = end >= latest.synced() && len(data) >= latest.size()
	} else {
		// Without an extent, any flaw has to count as damage.
		onlyZerosFollow := len(bytes.TrimLeft(data[end:], "\x00")) == 0
		intact = onlyZerosFollow && len(data) >= minRoom
	}
	if !intact {
		records = append(records, salvage(data[end:])...)
	}
	return records, intact
}

// latestExtent returns nil if the file has none. They are written in turn, so a loss of power spoils at most one.
func latestExtent(data []byte) *extent {
	if len(data) < headerSize {
		return nil
	}
	var latest *extent
	for i := range extentCount {
		record, _ := decodeFrame(data[extentOffset(i):headerSize])
		if record.Extent != nil && (latest == nil || record.Extent.synced() > latest.synced()) {
			latest = record.Extent
		}
	}
	return latest
}

// salvage looks for a frame at every byte, so that one bad block loses only the records in it.
func salvage(data []byte) []Record {
	var records []Record
	for len(data) > frameHeaderSize {
		record, size := decodeFrame(data[:min(len(data), maxSalvagedFrame)])
		if size == 0 {
			data = data[1:]
			continue
		}
		records = append(records, record)
		data = data[size:]
	}
	return records
}
