package pmi

// This file writes PMIx's "v21" encoding, which is big-endian and of fixed width. pmix_decode.go reads it.
//
// A message is a series of fields. Each starts with a count of its elements, while the parts nested in one have none.

import "encoding/binary"

// These are PMIx's numbers for the types of values.
const (
	typeNone   = 0
	typeBool   = 1
	typeByte   = 2
	typeString = 3
	typeSize   = 4
	typePID    = 5
	typeInt    = 6
	typeInt8   = 7
	typeInt16  = 8
	typeInt32  = 9
	typeInt64  = 10
	typeUint   = 11
	typeUint8  = 12
	typeUint16 = 13
	typeUint32 = 14
	typeUint64 = 15
	typeStatus = 20
	typeInfo   = 24
	typeBlob   = 27
	typeScope  = 32
	typeRange  = 33
	typeArray  = 39
	typeRank   = 40
)

// encoder appends values to a message. The methods that only start something return the encoder, so that the value
// can follow on the same line, as in e.field().text("name").
type encoder struct{ data []byte }

// encodeStatus starts a reply.
func encodeStatus(status int32) *encoder {
	var e encoder
	e.field().uint32(uint32(status))
	return &e
}

func (e *encoder) uint8(value uint8)   { e.data = append(e.data, value) }
func (e *encoder) uint16(value uint16) { e.data = binary.BigEndian.AppendUint16(e.data, value) }
func (e *encoder) uint32(value uint32) { e.data = binary.BigEndian.AppendUint32(e.data, value) }

// size writes a size_t. Its width depends on the machine, so the type of the number comes first.
func (e *encoder) size(value int) {
	e.uint16(typeUint64)
	e.data = binary.BigEndian.AppendUint64(e.data, uint64(value))
}

// text writes a string with a NUL at its end, after a length that includes the NUL.
func (e *encoder) text(value string) {
	e.uint32(uint32(len(value) + 1))
	e.data = append(e.data, value...)
	e.uint8(0)
}

func (e *encoder) blob(data []byte) {
	e.size(len(data))
	e.data = append(e.data, data...)
}

// process writes a pmix_proc_t, which is the full name of a rank.
func (e *encoder) process(namespace string, rank int) {
	e.text(namespace)
	e.uint32(uint32(rank))
}

// field starts a field of one element.
func (e *encoder) field() *encoder {
	e.uint32(1)
	return e
}

// key starts a field that is a key and a value of this type. The caller writes the value.
func (e *encoder) key(name string, valueType uint16) *encoder {
	e.field().text(name)
	e.uint16(valueType)
	return e
}

// infoArray starts an array of pmix_info_t. The caller starts each element with info.
func (e *encoder) infoArray(length int) {
	e.uint16(typeInfo)
	e.size(length)
}

// info starts a pmix_info_t, which is a key with flags and a value of this type. The caller writes the value.
func (e *encoder) info(name string, valueType uint16) *encoder {
	const noFlags = 0
	e.text(name)
	e.uint32(noFlags)
	e.uint16(valueType)
	return e
}
