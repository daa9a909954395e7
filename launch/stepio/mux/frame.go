package mux

// A connection carries frames, each of which is a header and then its data. The numbers in a header are big-endian:
//
//	u8 version | u8 kind | u16 channel | i32 tag | u32 length of the data | u64 number

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
)

const (
	version    = 1
	headerSize = 20
)

// These are the kinds of frame.
const (
	dataFrame  = iota // It has the channel's message with this number.
	ackFrame          // It says that this number of the channel's messages have been handled.
	closeFrame        // It says that the Mux is closed.
)

// ErrProtocol is in the error of a fault that another connection would not cure.
var ErrProtocol = errors.New("the other end broke the protocol")

// header is the start of a frame.
type header struct {
	kind    byte
	channel int
	tag     int32
	length  int
	number  uint64
}

func (h header) appendTo(b []byte) []byte {
	b = append(b, version, h.kind)
	b = binary.BigEndian.AppendUint16(b, uint16(h.channel))
	b = binary.BigEndian.AppendUint32(b, uint32(h.tag))
	b = binary.BigEndian.AppendUint32(b, uint32(h.length))
	return binary.BigEndian.AppendUint64(b, h.number)
}

// parseHeader reads headerSize bytes, and checks them against the channels that this end has.
func (m *Mux) parseHeader(b []byte) (header, error) {
	if theirs := b[0]; theirs != version {
		const mismatch = "%w: it speaks version %d and this end %d; upgrade the older skerry"
		return header{}, fmt.Errorf(mismatch, ErrProtocol, theirs, version)
	}
	h := header{
		kind:    b[1],
		channel: int(binary.BigEndian.Uint16(b[2:])),
		tag:     int32(binary.BigEndian.Uint32(b[4:])),
		length:  int(binary.BigEndian.Uint32(b[8:])),
		number:  binary.BigEndian.Uint64(b[12:]),
	}
	if h.kind > closeFrame || h.channel >= len(m.channels) || h.length > m.channels[h.channel].Message {
		const invalid = "%w: a frame of kind %d and %d bytes on lane %d"
		return header{}, fmt.Errorf(invalid, ErrProtocol, h.kind, h.length, h.channel)
	}
	return h, nil
}

// frameBatch collects frames for one write. It copies no data, and reuses its memory from one write to the next.
type frameBatch struct {
	headers []byte
	pieces  net.Buffers
}

func (b *frameBatch) reset() {
	b.headers = b.headers[:0]
	b.pieces = b.pieces[:0]
}

// add appends a frame, and fills in the length in its header.
func (b *frameBatch) add(h header, data []byte) {
	h.length = len(data)
	start := len(b.headers)
	b.headers = h.appendTo(b.headers)
	b.pieces = append(b.pieces, b.headers[start:])
	if len(data) > 0 {
		b.pieces = append(b.pieces, data)
	}
}

// batchWriter is a connection that can write several pieces with few system calls, as net.Buffers cannot over TLS.
type batchWriter interface {
	WriteAll(pieces ...[]byte) error
}

func (b *frameBatch) writeTo(conn net.Conn) error {
	if writer, ok := conn.(batchWriter); ok {
		return writer.WriteAll(b.pieces...)
	}
	pieces := b.pieces // WriteTo consumes the slice that it is called on.
	_, err := pieces.WriteTo(conn)
	return err
}
