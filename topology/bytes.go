package topology

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Bytes is an amount of memory.
type Bytes int64

// The units are powers of 1024, as in Slurm.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	PiB
)

// ParseBytes reads a size such as "4G", "4gb", "1.5GiB" or "4096". A bare number counts MiB.
func ParseBytes(text string) (Bytes, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	suffix := strings.TrimLeft(lower, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(lower, suffix), 64)
	var unit Bytes
	switch strings.TrimSpace(suffix) {
	case "k", "kb", "kib":
		unit = KiB
	case "", "m", "mb", "mib":
		unit = MiB
	case "g", "gb", "gib":
		unit = GiB
	case "t", "tb", "tib":
		unit = TiB
	}
	if err != nil || unit == 0 {
		return 0, fmt.Errorf("%.40q is not a size; write a number with K, M, G or T, such as 4G", text)
	}
	size := math.Ceil(number * float64(unit))
	if size > float64(PiB) {
		return 0, fmt.Errorf("the size %.40q is over the limit of 1024T", text)
	}
	return Bytes(size), nil
}

// MiB rounds up to the unit that Slurm's variables and columns count.
func (b Bytes) MiB() int64 { return int64((b + MiB - 1) / MiB) }

// String is short and for people: "500M", "1.5G", "15.6G".
func (b Bytes) String() string {
	unit := KiB
	letter := "K"
	for _, bigger := range []string{"M", "G", "T"} {
		if b >= unit*1024 {
			unit = unit * 1024
			letter = bigger
		}
	}
	if b == 0 {
		return "0"
	}
	return strings.TrimSuffix(strconv.FormatFloat(float64(b)/float64(unit), 'f', 1, 64), ".0") + letter
}
