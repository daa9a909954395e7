package notify

// This file keeps the outbox on disk, as one file for each message.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"skerry/internal/durable"
	"skerry/internal/wire"
)

const spoolSuffix = ".mail"

// message is one mail, as its file holds it.
type message struct {
	Owner  uint32    `json:"owner"` // It is the uid of the job's owner.
	Job    string    `json:"job"`   // It is the job's label, for the log.
	Text   string    `json:"text"`  // It has the headers too, as `sendmail -t` takes them.
	Queued time.Time `json:"queued"`
}

// newPath names a message's file so that the names sort by age.
func (o *outbox) newPath(content message) string {
	name := fmt.Sprintf("%020d-%d%s", content.Queued.UnixNano(), o.serial.Add(1), spoolSuffix)
	return filepath.Join(o.dir, name)
}

// store returns once a mail's file would outlast a power cut.
func (o *outbox) store(m *mail) error {
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return err
	}
	err := renameio.WriteFile(m.path, wire.Marshal(m.message), 0o600, renameio.WithTempDir(o.dir))
	if err != nil {
		return err
	}
	return durable.SyncDir(o.dir)
}

// load reads what an earlier daemon left, oldest first. It leaves a file that it cannot read where it is.
func (o *outbox) load() {
	files, err := os.ReadDir(o.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		o.log.Error("the mail that was kept cannot be read", "error", err)
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != spoolSuffix {
			continue
		}
		path := filepath.Join(o.dir, file.Name())
		content, err := readMessage(path)
		if err != nil {
			o.log.Error("a mail that was kept cannot be read", "file", path, "error", err)
			continue
		}
		m := &mail{message: content, path: path, size: sizeOf(content)}
		m.Text = ""
		o.queue.add(m)
	}
}

func readMessage(path string) (message, error) {
	var content message
	data, err := os.ReadFile(path)
	if err == nil {
		err = wire.Unmarshal(data, &content)
	}
	return content, err
}

// textOf returns a mail's text, from its file if it has one.
func (o *outbox) textOf(m *mail) (string, *failure) {
	if m.Text != "" {
		return m.Text, nil
	}
	content, err := readMessage(m.path)
	if err != nil {
		return "", &failure{public: "a mail's file cannot be read", detail: err.Error()}
	}
	return content.Text, nil
}

// discard removes a mail's file, if it has one.
func (o *outbox) discard(m *mail) {
	if err := os.Remove(m.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		o.log.Warn("a mail's file remains, so the next daemon will send it", "error", err)
	}
}
