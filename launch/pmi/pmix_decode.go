package pmi

// This file reads PMIx's "v21" encoding, which pmix_encode.go describes. Its input comes from the user's programs.

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

var (
	errTruncated   = errors.New("a PMIx message ends too soon")
	errUnknownType = errors.New("a PMIx value has an unknown type")
)

// decoder reads values from the front of a message. After its first error every method returns zero, so a caller may
// read several values and then check err once.
type decoder struct {
	data []byte
	err  error
}

// fail keeps only the first error.
func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// take returns the next bytes, without a copy.
func (d *decoder) take(count uint64) []byte {
	if count > uint64(len(d.data)) {
		d.fail(errTruncated)
	}
	if d.err != nil {
		return nil
	}
	taken := d.data[:count]
	d.data = d.data[count:]
	return taken
}

// number reads an unsigned number of so many bytes.
func (d *decoder) number(width uint64) uint64 {
	var value uint64
	for _, b := range d.take(width) {
		value = value<<8 | uint64(b)
	}
	return value
}

func (d *decoder) uint8() uint64  { return d.number(1) }
func (d *decoder) uint16() uint64 { return d.number(2) }
func (d *decoder) uint32() uint64 { return d.number(4) }

// numberOfType fails with errUnknownType for a type that is not a number of fixed width.
func (d *decoder) numberOfType(valueType uint64) uint64 {
	switch valueType {
	case typeBool, typeByte, typeInt8, typeUint8, typeScope, typeRange:
		return d.number(1)
	case typeInt16, typeUint16:
		return d.number(2)
	case typeInt32, typeUint32, typeStatus, typeRank:
		return d.number(4)
	case typeInt64, typeUint64:
		return d.number(8)
	default:
		d.fail(errUnknownType)
		return 0
	}
}

// size reads a number whose width depends on the machine, as that of a size_t or an int does. Its type comes first.
func (d *decoder) size() uint64 { return d.numberOfType(d.uint16()) }

func (d *decoder) blob() []byte { return d.take(d.size()) }

// text reads a string that follows its length.
func (d *decoder) text() string {
	length := d.uint32()
	return strings.TrimSuffix(string(d.take(length)), "\x00")
}

// cString reads a string that has no length in front and only ends with a NUL, as those of the handshake do.
func (d *decoder) cString() string {
	text, _, _ := bytes.Cut(d.data, []byte{0})
	d.take(uint64(len(text) + 1))
	return string(text)
}

// field reads the start of a field, which must have one element. It returns the decoder, to read that element.
func (d *decoder) field() *decoder {
	if count := d.uint32(); count != 1 && d.err == nil {
		d.err = fmt.Errorf("a PMIx field has %d elements in place of one", count)
	}
	return d
}

// list reads a field with a length and then, unless that is zero, a field with the elements. It calls readElement for
// each. Every element takes some bytes, so the length of the message bounds the loop.
func (d *decoder) list(readElement func()) {
	if d.field().size() == 0 {
		return
	}
	for left := d.uint32(); left > 0 && d.err == nil; left-- {
		readElement()
	}
}

// directives are those options of a request that the server acts on.
type directives struct {
	noWait       bool          // PMIX_IMMEDIATE or PMIX_OPTIONAL sets this.
	refresh      bool          // PMIX_GET_REFRESH_CACHE sets this.
	timeout      time.Duration // PMIX_TIMEOUT sets this. Zero means none.
	cleanupPaths []string      // PMIX_REGISTER_CLEANUP adds to this.
}

// directives reads a list of pmix_info_t. At a value that cannot be skipped it fails with errUnknownType, and returns
// the directives that came before.
func (d *decoder) directives() directives {
	var all directives
	d.list(func() {
		key := d.text()
		d.uint32() // These are the flags.
		text, number := d.value()
		if d.err != nil {
			return
		}
		switch key {
		case "pmix.immediate", "pmix.optional":
			all.noWait = all.noWait || number != 0
		case "pmix.get.refresh":
			all.refresh = number != 0
		case "pmix.timeout":
			if isNegative := number > math.MaxInt32; !isNegative {
				all.timeout = time.Duration(number) * time.Second
			}
		case "pmix.reg.cleanup":
			all.cleanupPaths = append(all.cleanupPaths, strings.Split(text, ",")...)
		}
	})
	return all
}

// value reads a value that follows its type. It returns a string or a number, and skips a blob.
func (d *decoder) value() (text string, number uint64) {
	switch valueType := d.uint16(); valueType {
	case typeNone:
		return "", 1 // A directive without a value means true.
	case typeString:
		return d.text(), 0
	case typeSize, typePID, typeInt, typeUint:
		return "", d.size()
	case typeBlob:
		d.blob()
		return "", 0
	default:
		return "", d.numberOfType(valueType)
	}
}
