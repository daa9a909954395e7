// Package wire is the one encoding of what skerry sends and stores: CBOR.
//
// Fields are keyed by their json tags, so a struct has the same names in every form. A reader ignores fields that it
// does not know, which lets releases mix. Strings pass byte for byte, valid UTF-8 or not, as environments and paths
// must. Times keep every nanosecond, so that replicas agree, and the zone of their writer.
//
// On a stream, each value travels in a frame: see [Write] and [Read]. [FormatOf] and [InFormat] say which release
// can be trusted to read a stored value.
package wire

import (
	"bytes"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Raw is a value that is already encoded, and passes through unchanged.
type Raw = cbor.RawMessage

var (
	encoder = must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.UserBufferEncMode())
	// numericEncoder writes times as seconds. It is for the times that RFC 3339 cannot hold, such as the year 10000.
	numericEncoder = must(cbor.EncOptions{Time: cbor.TimeUnixDynamic}.UserBufferEncMode())

	decoder       = newDecoder(cbor.ExtraDecErrorNone)
	strictDecoder = newDecoder(cbor.ExtraDecErrorUnknownField)
)

func newDecoder(extraErrors cbor.ExtraDecErrorCond) cbor.DecMode {
	options := cbor.DecOptions{
		UTF8:              cbor.UTF8DecodeInvalid,
		MaxArrayElements:  math.MaxInt32, // Frames are bounded in bytes instead.
		MaxMapPairs:       math.MaxInt32,
		ExtraReturnErrors: extraErrors,
	}
	return must(options.DecMode())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Marshal encodes v. It panics on a type with no encoding, which is a bug and not bad input.
func Marshal(v any) []byte {
	data, err := encoder.Marshal(v)
	if err != nil {
		return must(numericEncoder.Marshal(v))
	}
	return data
}

// Size returns the length of the encoding of v.
func Size(v any) int {
	buffer := borrowBuffer()
	defer returnBuffer(buffer)
	marshalTo(buffer, v)
	return buffer.Len()
}

// marshalTo is Marshal at the end of a buffer.
func marshalTo(buffer *bytes.Buffer, v any) {
	start := buffer.Len()
	if err := encoder.MarshalToBuffer(v, buffer); err != nil {
		// Only a time out of range can fail here. Marshal then writes times as numbers, and panics on anything else.
		buffer.Truncate(start)
		buffer.Write(Marshal(v))
	}
}

// spareBuffers keeps a snapshot, which has several frames for each job, from making a buffer for each.
var spareBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// maxSpareBuffer has room for a submission with a usual environment.
const maxSpareBuffer = 64 << 10

func borrowBuffer() *bytes.Buffer { return spareBuffers.Get().(*bytes.Buffer) }

func returnBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxSpareBuffer {
		buffer.Reset()
		spareBuffers.Put(buffer)
	}
}

// Unmarshal decodes data into v.
func Unmarshal(data []byte, v any) error { return decoder.Unmarshal(data, v) }

// UnmarshalStrictly is Unmarshal for data of which nothing may be skipped: a field that v lacks is an error.
func UnmarshalStrictly(data []byte, v any) error { return strictDecoder.Unmarshal(data, v) }
