package topology

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]Bytes{
		"4G": 4 * GiB, "4gb": 4 * GiB, "4096": 4 * GiB, " 1.5 GiB": 1536 * MiB, "512000K": 500 * MiB, "0": 0,
	} {
		if got, err := ParseBytes(text); err != nil || got != want {
			t.Errorf("ParseBytes(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "G", "lots", "-1G", "1,5G", "1e3", "1.2.3", "4X", "2000T"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("ParseBytes(%q) = %d; want an error", text, got)
		}
	}
}

func TestEverySpellingOfASizeAgrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(0, 1<<20).Draw(t, "GiB")
		spellings := []string{fmt.Sprint(n, "G"), fmt.Sprint(n, "gb"), fmt.Sprint(n << 10), fmt.Sprint(n<<20, "K")}
		for _, text := range spellings {
			if got, err := ParseBytes(text); err != nil || got != Bytes(n)*GiB {
				t.Fatalf("ParseBytes(%q) = %d, %v", text, got, err)
			}
		}
	})
}

func FuzzParseBytes(f *testing.F) {
	f.Add("1.5GiB")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseBytes(text); err == nil && (size < 0 || size > PiB) {
			t.Errorf("ParseBytes(%q) = %d", text, size)
		}
	})
}
