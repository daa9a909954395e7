package history

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"
	"time"

	"skerry/internal/wire"
)

func TestARowIsStoredAsTheFirstReleaseStoredIt(t *testing.T) {
	row := rowOf(1, time.Hour)
	body := wire.Marshal(row)
	want := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
	want = append(want, body...)
	if got := encodeRow(row); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
