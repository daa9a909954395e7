package protocol

// This file carries the frames of a command connection.

import (
	"bufio"
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"skerry/internal/wire"
)

const (
	// MaxFrame leaves room for the largest script, environment and layout together.
	MaxFrame = 256 << 20
	// BufferSize is the size of the buffers at each end, which lets a batch of frames share a system call.
	BufferSize = 64 << 10
)

// WriteAll sends a batch of frames in as few writes as it fits in.
func WriteAll[T any](w *bufio.Writer, batch []T) error {
	for i := range batch {
		if err := wire.Write(w, &batch[i]); err != nil {
			return err
		}
	}
	return w.Flush()
}

// ReadCommands calls handle for each command in turn. When the daemon hangs up, it closes conn and returns.
// After any other error, the caller has to close conn.
func ReadCommands(conn net.Conn, handle func(*Command)) error {
	reader := bufio.NewReaderSize(conn, BufferSize)
	var script LastScript
	for {
		command := new(Command)
		err := wire.Read(reader, MaxFrame, command)
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
			return conn.Close()
		}
		if err != nil {
			return err
		}
		script.restore(command)
		handle(command)
	}
}

// SendMessages sends the welcome and then whatever is put in the queue, until done is closed.
// It gives up quietly when the daemon is gone, since the next one is told everything again.
func SendMessages(conn net.Conn, welcome Welcome, messages *Queue[Message], done <-chan struct{}) {
	if wire.Write(conn, welcome) != nil {
		return
	}
	writer := bufio.NewWriterSize(conn, BufferSize)
	for {
		select {
		case <-messages.Ready():
		case <-done:
			return
		}
		if WriteAll(writer, messages.Take()) != nil {
			return
		}
	}
}
