package pmi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// PMIx's "v21" encoding is big-endian and of fixed width. A top-level field
// starts with a count of its elements; the parts nested in one have none.

// The types of values.
const (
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
	typeBlob   = 27
	typeScope  = 32
	typeRange  = 33
	typeRank   = 40
)

type encoder struct{ data []byte }

func (e *encoder) u16(v uint16) { e.data = binary.BigEndian.AppendUint16(e.data, v) }
func (e *encoder) u32(v uint32) { e.data = binary.BigEndian.AppendUint32(e.data, v) }

// field starts a top-level field of one element.
func (e *encoder) field() *encoder {
	e.u32(1)
	return e
}

func (e *encoder) text(s string) {
	e.u32(uint32(len(s) + 1))
	e.data = append(append(e.data, s...), 0)
}

// size names its own width.
func (e *encoder) size(n int) {
	e.u16(typeUint64)
	e.data = binary.BigEndian.AppendUint64(e.data, uint64(n))
}

func (e *encoder) proc(namespace string, rank int) {
	e.text(namespace)
	e.u32(uint32(rank))
}

// key starts a key and value, and leaves the payload to the caller.
func (e *encoder) key(name string, kind uint16) *encoder {
	e.field().text(name)
	e.u16(kind)
	return e
}

func (e *encoder) blob(data []byte) {
	e.size(len(data))
	e.data = append(e.data, data...)
}

func encodeStatus(status int32) *encoder {
	var e encoder
	e.field().u32(uint32(status))
	return &e
}

var (
	errShort       = errors.New("a PMIx message ends too soon")
	errUnknownType = errors.New("a PMIx value has an unknown type")
)

// decoder gives zeros after its first error.
type decoder struct {
	data []byte
	err  error
}

func (d *decoder) take(n uint64) []byte {
	if d.err == nil && n > uint64(len(d.data)) {
		d.err = errShort
	}
	if d.err != nil {
		return nil
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) number(width uint64) (n uint64) {
	for _, b := range d.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) field() *decoder {
	if count := d.number(4); count != 1 && d.err == nil {
		d.err = fmt.Errorf("a PMIx field has %d elements in place of one", count)
	}
	return d
}

// widthOf is 0 for a type that is not a number of fixed width.
func widthOf(kind uint64) uint64 {
	switch kind {
	case typeBool, typeByte, typeInt8, typeUint8, typeScope, typeRange:
		return 1
	case typeInt16, typeUint16:
		return 2
	case typeInt32, typeUint32, typeStatus, typeRank:
		return 4
	case typeInt64, typeUint64:
		return 8
	}
	return 0
}

func (d *decoder) fixed(kind uint64) uint64 {
	if widthOf(kind) == 0 && d.err == nil {
		d.err = errUnknownType
	}
	return d.number(widthOf(kind))
}

func (d *decoder) size() uint64 { return d.fixed(d.number(2)) }
func (d *decoder) blob() []byte { return d.take(d.size()) }
func (d *decoder) text() string { return strings.TrimSuffix(string(d.take(d.number(4))), "\x00") }

// bareText has no length in front, as in the handshake.
func (d *decoder) bareText() string {
	text, _, _ := bytes.Cut(d.data, []byte{0})
	d.take(uint64(len(text) + 1))
	return string(text)
}

// list calls element for each. Every element takes bytes, so the message's length bounds the count.
func (d *decoder) list(element func()) {
	if d.field().size() == 0 {
		return
	}
	for n := d.number(4); n > 0 && d.err == nil; n-- {
		element()
	}
}

// infos reads a list of directives, and calls visit with those whose values are text.
func (d *decoder) infos(visit func(key, value string)) {
	d.list(func() {
		key := d.text()
		d.take(4) // Flags.
		switch kind := d.number(2); kind {
		case typeString:
			if value := d.text(); d.err == nil {
				visit(key, value)
			}
		case typeSize, typePID, typeInt, typeUint:
			d.size()
		case typeBlob:
			d.blob()
		default:
			d.fixed(kind)
		}
	})
}
