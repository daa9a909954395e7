package checksum

import (
	"encoding/hex"
	"testing"
)

// The sums of "123456789" are the published check values of the two polynomials.
func TestBlocksKeepTheirReleasedLayout(t *testing.T) {
	const body = "123456789"
	for sum, scheme := range map[string]Scheme{"cbf43926": IEEE, "839206e3": Castagnoli} {
		block := scheme.Append([]byte("before"), []byte(body))[len("before"):]
		if got := hex.EncodeToString(block[:Size]); got != sum {
			t.Errorf("the block starts with %s, want %s", got, sum)
		}
		if got, ok := scheme.Open(block); !ok || string(got) != body {
			t.Errorf("the block opens as %q, %v", got, ok)
		}
		for i := range block {
			block[i] ^= 1
			if _, ok := scheme.Open(block); ok {
				t.Errorf("damage to byte %d was not found", i)
			}
			block[i] ^= 1
		}
		if _, ok := scheme.Open(make([]byte, Size)); ok {
			t.Error("zeros were taken for an empty block")
		}
	}
}
