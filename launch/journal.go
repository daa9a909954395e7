package launch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"skerry/job/wake"

	"golang.org/x/sys/unix"

	"skerry/job/wire"
)

const (
	// A frame is the length of an entry, its checksum, and the entry.
	frameHeader = 8
	maxEntry    = 1 << 20
	// The file is filled with zeros ahead of its entries. A sync then has no
	// metadata to write, and results still find room when the disk has filled up.
	// The room doubles at each rewrite, so a quiet node writes little and a busy one seldom.
	minRoom = 64 << 10
	maxRoom = 4 << 20
	// lazyDelay is how long an entry that is in no hurry waits for company.
	lazyDelay = 20 * time.Millisecond
)

// journal keeps the record on disk. Entries that arrive during one sync share the next.
type journal struct {
	path    string
	log     *slog.Logger
	work    chan struct{}
	lazy    *time.Timer
	stopped chan struct{}

	mu      sync.Mutex
	record  record
	pending []byte
	waiting []func(error)
	closing bool

	// Only the committing goroutine uses these.
	file       *os.File // Nil when the next commit must rewrite it.
	used, size int
	room       int
}

func openJournal(dir string, log *slog.Logger) (*journal, error) {
	j := &journal{
		path: filepath.Join(dir, journalName), log: log, record: record{}, room: minRoom,
		work: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	data, err := os.ReadFile(j.path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	entries, damaged := decodeFrames(data)
	if damaged > 0 {
		log.Warn("skipped a damaged or half-written part of the journal", "bytes", damaged)
	}
	for i := range entries {
		if err := checkFormat(j.path, entries[i].Format); err != nil {
			return nil, err
		}
		j.record.apply(&entries[i])
	}
	j.lazy = time.AfterFunc(time.Hour, func() { wake.Nudge(j.work) })
	go j.commitAll()
	return j, nil
}

func appendFrame(data []byte, e *entry) []byte {
	body := wire.Marshal(e)
	data = binary.BigEndian.AppendUint32(data, uint32(len(body)))
	return append(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(body)), body...)
}

// decodeFrames reads on past damage, so that one bad block loses only the entries in it.
func decodeFrames(data []byte) (entries []entry, damaged int) {
	for len(data) > frameHeader {
		size := int(binary.BigEndian.Uint32(data))
		if size > 0 && size <= min(maxEntry, len(data)-frameHeader) {
			var e entry
			body := data[frameHeader : frameHeader+size]
			if crc32.ChecksumIEEE(body) == binary.BigEndian.Uint32(data[4:]) && wire.Unmarshal(body, &e) == nil {
				entries, data = append(entries, e), data[frameHeader+size:]
				continue
			}
		}
		if data[0] != 0 {
			damaged++
		}
		data = data[1:]
	}
	return entries, damaged
}

// add changes the record. Unless it is nil, then is called once the entry is on
// disk or has failed to get there. Those calls keep their order and must not block.
func (j *journal) add(e entry, hurry bool, then func(error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.pending) == 0 && !hurry {
		j.lazy.Reset(lazyDelay)
	}
	j.record.apply(&e)
	j.pending = appendFrame(j.pending, &e)
	if then != nil {
		j.waiting = append(j.waiting, then)
	}
	if hurry {
		wake.Nudge(j.work)
	}
}

// snapshot calls then with the record as it is now, in its turn among the calls of add.
func (j *journal) snapshot(then func([]entry)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := j.record.entries()
	j.waiting = append(j.waiting, func(error) { then(entries) })
	wake.Nudge(j.work)
}

func (j *journal) close() {
	j.mu.Lock()
	j.closing = true
	j.mu.Unlock()
	wake.Nudge(j.work)
	<-j.stopped
}

func (j *journal) commitAll() {
	defer close(j.stopped)
	defer j.drop()
	for range j.work {
		j.mu.Lock()
		data, waiting, closing := j.pending, j.waiting, j.closing
		j.pending, j.waiting = nil, nil
		j.lazy.Stop()
		var whole []entry
		if len(data) > 0 && (j.file == nil || j.used+len(data) > j.size) {
			whole = append([]entry{{Format: format}}, j.record.entries()...)
		}
		j.mu.Unlock()

		var err error
		if whole != nil {
			err = j.rewrite(whole)
		} else if len(data) > 0 {
			err = j.append(data, len(waiting) > 0 || closing)
		}
		if err != nil {
			j.drop()
			err = fmt.Errorf("it cannot keep its record of jobs: %w", err)
			j.log.Error("writing the journal", "error", err)
		}
		for _, then := range waiting {
			then(err)
		}
		if closing {
			return
		}
	}
}

func (j *journal) append(data []byte, sync bool) error {
	if _, err := j.file.WriteAt(data, int64(j.used)); err != nil {
		return err
	}
	if j.used += len(data); !sync {
		return nil
	}
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(j.file.Fd())))
}

func (j *journal) rewrite(entries []entry) error {
	j.drop()
	var data []byte
	for i := range entries {
		data = appendFrame(data, &entries[i])
	}
	j.used, j.size = len(data), 2*len(data)+j.room
	dir, err := os.Open(filepath.Dir(j.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	next := j.path + ".new"
	if j.file, err = os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	// Page by page, because the kernel caches a large write in large pieces, and syncs a piece whole.
	_, err = j.file.Write(data)
	zeros := bytes.Repeat([]byte{0}, os.Getpagesize())
	for at := j.used; at < j.size && err == nil; at += len(zeros) {
		_, err = j.file.Write(zeros)
	}
	if err == nil {
		err = j.file.Sync()
	}
	if err != nil {
		j.room = minRoom
		return errors.Join(err, os.Remove(next))
	}
	j.room = min(2*j.room, maxRoom)
	if err := os.Rename(next, j.path); err != nil {
		return err
	}
	return dir.Sync()
}

func (j *journal) drop() {
	if j.file != nil {
		_ = j.file.Close() // What mattered has been synced, or has already failed.
		j.file = nil
	}
}
