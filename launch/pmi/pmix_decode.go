package pmi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// PMIx's "v21" encoding is big-endian and of fixed width. A top-level field
// starts with a count of its elements; the parts nested in one have none.

// The types of values.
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

// infoArray starts an array, whose elements follow by info.
func (e *encoder) infoArray(length int) {
	e.u16(typeInfo)
	e.size(length)
}

// info starts an element of an infoArray, and leaves the payload to the caller.
func (e *encoder) info(name string, kind uint16) *encoder {
	e.text(name)
	e.u32(0) // Flags.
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

// directives are the options of a request that the server acts on.
type directives struct {
	atOnce  bool          // PMIX_IMMEDIATE or PMIX_OPTIONAL.
	refresh bool          // PMIX_GET_REFRESH_CACHE.
	timeout time.Duration // PMIX_TIMEOUT. Zero is none.
	cleanup []string      // PMIX_REGISTER_CLEANUP.
}

// directives stops with errUnknownType at a value that cannot be skipped, and returns those before it.
func (d *decoder) directives() (all directives) {
	d.list(func() {
		key := d.text()
		d.take(4) // Flags.
		text, number := d.value()
		if d.err != nil {
			return
		}
		switch key {
		case "pmix.immediate", "pmix.optional":
			all.atOnce = all.atOnce || number != 0
		case "pmix.get.refresh":
			all.refresh = number != 0
		case "pmix.timeout":
			if number <= math.MaxInt32 { // A greater one was negative.
				all.timeout = time.Duration(number) * time.Second
			}
		case "pmix.reg.cleanup":
			all.cleanup = append(all.cleanup, strings.Split(text, ",")...)
		}
	})
	return all
}

// value reads text or a number, and skips a blob. A directive with no value stands for true.
func (d *decoder) value() (text string, number uint64) {
	switch kind := d.number(2); kind {
	case typeNone:
		return "", 1
	case typeString:
		return d.text(), 0
	case typeSize, typePID, typeInt, typeUint:
		return "", d.size()
	case typeBlob:
		d.blob()
		return "", 0
	default:
		return "", d.fixed(kind)
	}
}
