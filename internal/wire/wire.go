// Package wire is the one encoding of what skerry sends and stores: CBOR.
//
// Fields are keyed by their json tags, so a struct has the same names in every
// form. A reader ignores fields that it does not know, which lets releases mix.
// Strings pass byte for byte, valid UTF-8 or not, as environments and paths must.
// Times keep every nanosecond, so that replicas agree, and the zone of their writer.
package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// Raw is a value that is already encoded, and passes through unchanged.
type Raw = cbor.RawMessage

var (
	encoder = must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.UserBufferEncMode())
	// numericEncoder writes times as seconds, which holds those that RFC 3339 cannot, such as the year 10000.
	numericEncoder = must(cbor.EncOptions{Time: cbor.TimeUnixDynamic}.UserBufferEncMode())

	decoder       = newDecoder(cbor.ExtraDecErrorNone)
	strictDecoder = newDecoder(cbor.ExtraDecErrorUnknownField)
)

func newDecoder(errors cbor.ExtraDecErrorCond) cbor.DecMode {
	return must(cbor.DecOptions{
		UTF8:              cbor.UTF8DecodeInvalid,
		MaxArrayElements:  math.MaxInt32, // Frames are bounded in bytes instead.
		MaxMapPairs:       math.MaxInt32,
		ExtraReturnErrors: errors,
	}.DecMode())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Marshal encodes v. It panics on a type with no encoding, which is a bug and not bad input.
func Marshal(v any) []byte {
	if data, err := encoder.Marshal(v); err == nil {
		return data
	}
	return must(numericEncoder.Marshal(v))
}

// Size is the length of the encoding of v.
func Size(v any) int { return len(Marshal(v)) }

// Unmarshal decodes data into v.
func Unmarshal(data []byte, v any) error { return decoder.Unmarshal(data, v) }

// UnmarshalStrictly is Unmarshal for data of which nothing may be skipped: a field that v lacks is an error.
func UnmarshalStrictly(data []byte, v any) error { return strictDecoder.Unmarshal(data, v) }

// Write sends v as one frame, in one write: four bytes of length, then the encoding.
func Write(w io.Writer, v any) error {
	frame := bytes.NewBuffer(make([]byte, 4, 1<<10))
	if encoder.MarshalToBuffer(v, frame) != nil {
		frame.Truncate(4)
		frame.Write(Marshal(v))
	}
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(frame.Len()-4))
	_, err := w.Write(frame.Bytes())
	return err
}

// Read decodes one frame of at most limit bytes into v. It reads nothing past
// the frame, and returns io.EOF only at a frame's boundary.
func Read(r io.Reader, limit int, v any) error {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > int64(limit) {
		return &TooLargeError{Size: size, Limit: int64(limit)}
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		if err == io.EOF {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	return Unmarshal(body, v)
}

// TooLargeError is a frame that was refused unread.
type TooLargeError struct{ Size, Limit int64 }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a message of %d bytes is over the limit of %d", e.Size, e.Limit)
}
