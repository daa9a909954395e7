package wire

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A frame is the length of an encoded value, big-endian, followed by that value.
const frameHeaderSize = 4

// Write sends v as one frame, in one call of w.Write.
func Write(w io.Writer, v any) error {
	frame := borrowBuffer()
	defer returnBuffer(frame)
	frame.Write(make([]byte, frameHeaderSize))
	marshalTo(frame, v)
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(frame.Len()-frameHeaderSize))
	_, err := w.Write(frame.Bytes())
	return err
}

// Read decodes one frame of at most limit bytes into v. It reads nothing past the frame, and returns io.EOF only
// if the stream ends between two frames.
func Read(r io.Reader, limit int, v any) error {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > int64(limit) {
		return &TooLargeError{Size: size, Limit: int64(limit)}
	}
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	return Unmarshal(body, v)
}

// TooLargeError means that a frame was refused unread, so the stream is of no further use.
type TooLargeError struct{ Size, Limit int64 }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a message of %d bytes is over the limit of %d", e.Size, e.Limit)
}
