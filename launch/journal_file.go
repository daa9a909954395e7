package launch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"

	"skerry/internal/wire"
)

// A journal's file is a row of frames and then zeros. The first frame gives the format. The next
// two are extents, which say how much of the file has been synced. A fault within that part is
// damage, and one beyond it is a write that a loss of power cut off, which nobody was promised.
const (
	// A frame is the length of an entry, its checksum, and the entry.
	frameHeader = 8
	// maxSalvaged bounds the entries that are looked for behind damage, where any bytes may pass for a length.
	maxSalvaged = 1 << 20
	// The file is filled with zeros ahead of its entries. A sync then has no
	// metadata to write, and results still find room when the disk has filled up.
	// The room doubles at each rewrite, so a quiet node writes little and a busy one seldom.
	minRoom = 64 << 10
	maxRoom = 4 << 20
)

// extent holds the synced length and the whole length of a file. Its size is fixed, as it is overwritten in place.
type extent [16]byte

func (e *extent) synced() int { return int(binary.BigEndian.Uint64(e[:8])) }
func (e *extent) size() int   { return int(binary.BigEndian.Uint64(e[8:])) }

func extentFrame(synced, size int) []byte {
	var e extent
	binary.BigEndian.PutUint64(e[:8], uint64(synced))
	binary.BigEndian.PutUint64(e[8:], uint64(size))
	return appendFrame(nil, &entry{Extent: &e})
}

var (
	formatFrame = appendFrame(nil, &entry{Format: format})
	extentSize  = len(extentFrame(0, 0))
	headerSize  = len(formatFrame) + 2*extentSize
)

func extentOffset(which int) int { return len(formatFrame) + which*extentSize }

func appendFrame(data []byte, e *entry) []byte {
	body := wire.Marshal(e)
	data = binary.BigEndian.AppendUint32(data, uint32(len(body)))
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(body))
	return append(data, body...)
}

// decodeFrame returns the entry that data starts with and the length of its frame, or else a length of zero.
func decodeFrame(data []byte) (entry, int) {
	if len(data) <= frameHeader {
		return entry{}, 0
	}
	size := int(binary.BigEndian.Uint32(data))
	if size == 0 || size > len(data)-frameHeader {
		return entry{}, 0
	}
	body := data[frameHeader : frameHeader+size]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(data[4:]) {
		return entry{}, 0
	}
	var e entry
	if wire.Unmarshal(body, &e) != nil {
		return entry{}, 0
	}
	return e, frameHeader + size
}

// decodeJournal reports whether the entries are all that were ever synced. If not, they are what can be saved.
func decodeJournal(data []byte) (entries []entry, intact bool) {
	first, end := decodeFrame(data)
	if first.Format == 0 {
		return salvage(data), false
	}
	known := latestExtent(data)
	if known != nil {
		end = headerSize
	}
	entries = []entry{first}
	for {
		e, length := decodeFrame(data[end:])
		if length == 0 {
			break
		}
		entries = append(entries, e)
		end += length
	}
	if known != nil {
		intact = end >= known.synced() && len(data) >= known.size()
	} else {
		// The first release wrote no extents, so any flaw in its file has to count as damage.
		intact = len(data) >= minRoom && len(bytes.TrimLeft(data[end:], "\x00")) == 0
	}
	if !intact {
		entries = append(entries, salvage(data[end:])...)
	}
	return entries, intact
}

// latestExtent returns nil if the file has none. They are written in turn, so a loss of power spoils at most one.
func latestExtent(data []byte) (latest *extent) {
	if len(data) < headerSize {
		return nil
	}
	for which := range 2 {
		e, _ := decodeFrame(data[extentOffset(which):headerSize])
		if e.Extent != nil && (latest == nil || e.Extent.synced() > latest.synced()) {
			latest = e.Extent
		}
	}
	return latest
}

// salvage reads on past damage, so that one bad block loses only the entries in it.
func salvage(data []byte) (entries []entry) {
	for len(data) > frameHeader {
		e, length := decodeFrame(data[:min(len(data), maxSalvaged)])
		if length > 0 {
			entries = append(entries, e)
		}
		data = data[max(1, length):]
	}
	return entries
}

// readJournal reports whether the record is intact. That of a missing file is not.
func readJournal(d disk, name string) (record, bool, error) {
	data, err := d.Read(name)
	if unlessMissing(err) != nil {
		return nil, false, err
	}
	entries, intact := decodeJournal(data)
	rec := record{}
	for i := range entries {
		if err := checkFormat("the file "+name, entries[i].Format); err != nil {
			return nil, false, err
		}
		rec.apply(&entries[i])
	}
	return rec, intact, nil
}

// journalFile is a journal's file, open for appending.
type journalFile struct {
	diskFile
	used, size int
	syncs      int
}

// writeJournal replaces a journal's file with one that has these entries, and so much room for more.
func writeJournal(d disk, name string, entries []entry, room int) (*journalFile, error) {
	data := make([]byte, headerSize)
	for i := range entries {
		data = appendFrame(data, &entries[i])
	}
	used := len(data)
	size := 2*used + room
	copy(data, formatFrame)
	copy(data[extentOffset(0):], extentFrame(used, size))
	copy(data[extentOffset(1):], extentFrame(used, size))

	f, err := replaceFile(d, name, func(f diskFile) error {
		_, err := f.WriteAt(data, 0)
		// Page by page, because the kernel caches a large write in large pieces, and syncs a piece whole.
		zeros := make([]byte, os.Getpagesize())
		for at := used; at < size && err == nil; at += len(zeros) {
			_, err = f.WriteAt(zeros, int64(at))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &journalFile{diskFile: f, used: used, size: size}, nil
}

// saveRecord writes a journal that no supervisor has open.
func saveRecord(d disk, name string, rec record) error {
	f, err := writeJournal(d, name, rec.entries(), minRoom)
	if err != nil {
		return errors.Join(errors.New("the node cannot write its record of jobs"), err)
	}
	return f.Close()
}

func (f *journalFile) fits(frames []byte) bool { return f != nil && f.used+len(frames) <= f.size }

func (f *journalFile) append(frames []byte, sync bool) error {
	if _, err := f.WriteAt(frames, int64(f.used)); err != nil {
		return err
	}
	f.used += len(frames)
	if !sync {
		return nil
	}
	if err := f.SyncData(); err != nil {
		return err
	}
	// The extent follows the sync, so that it never claims too much. It reaches the disk with the next.
	f.syncs++
	_, err := f.WriteAt(extentFrame(f.used, f.size), int64(extentOffset(f.syncs%2)))
	return err
}
