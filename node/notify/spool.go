package notify

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"skerry/internal/durable"
	"skerry/internal/wire"
)

const spoolSuffix = ".mail"

// Message is one mail. It is also the content of its file.
type Message struct {
	Owner  uint32    `json:"owner"` // Of the job. Owners take turns.
	Job    string    `json:"job"`
	Text   string    `json:"text"`
	Queued time.Time `json:"queued"`
}

func (o *Outbox) store(m *mail) error {
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return err
	}
	err := renameio.WriteFile(m.path, wire.Marshal(m.Message), 0o600, renameio.WithTempDir(o.dir))
	if err != nil {
		return err
	}
	return durable.SyncDir(o.dir)
}

// load reads what an earlier daemon left, oldest first. It leaves a file that it cannot read where it is.
func (o *Outbox) load() {
	files, err := os.ReadDir(o.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		o.log.Error("the mail that was kept cannot be read", "error", err)
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != spoolSuffix {
			continue
		}
		m := &mail{path: filepath.Join(o.dir, file.Name())}
		data, err := os.ReadFile(m.path)
		if err == nil {
			err = wire.Unmarshal(data, &m.Message)
		}
		if err != nil {
			o.log.Error("a mail that was kept cannot be read", "file", m.path, "error", err)
			continue
		}
		o.queue.add(m)
	}
}

func (o *Outbox) discard(m *mail) {
	if err := os.Remove(m.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		o.log.Warn("a mail's file remains, so the next daemon will send it", "error", err)
	}
}
