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

// ParseBytes reads a size such as "4G", "4gb", "1.5GiB" or "4096". A bare number counts MiB, as in Slurm.
func ParseBytes(text string) (Bytes, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	suffix := strings.TrimLeft(lower, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(lower, suffix), 64)
	unit, known := unitOf(strings.TrimSpace(suffix))
	if err != nil || !known {
		return 0, fmt.Errorf("%.40q is not a size; write a number with K, M, G or T, such as 4G", text)
	}
	size := math.Ceil(number * float64(unit))
	if size > float64(PiB) {
		return 0, fmt.Errorf("the size %.40q is over the limit of 1024T", text)
	}
	return Bytes(size), nil
}

func unitOf(suffix string) (unit Bytes, known bool) {
	switch suffix {
	case "k", "kb", "kib":
		return KiB, true
	case "", "m", "mb", "mib":
		return MiB, true
	case "g", "gb", "gib":
		return GiB, true
	case "t", "tb", "tib":
		return TiB, true
	}
	return 0, false
}

// MiB returns the size in the unit that Slurm's variables and columns count, rounded up.
func (b Bytes) MiB() int64 { return int64((b + MiB - 1) / MiB) }

// String writes the size for people, with at most one decimal: "500M", "1.5G" or "15.6G".
func (b Bytes) String() string {
	switch {
	case b == 0:
		return "0"
	case b >= TiB:
		return b.inUnit(TiB) + "T"
	case b >= GiB:
		return b.inUnit(GiB) + "G"
	case b >= MiB:
		return b.inUnit(MiB) + "M"
	}
	return b.inUnit(KiB) + "K"
}

func (b Bytes) inUnit(unit Bytes) string {
	number := strconv.FormatFloat(float64(b)/float64(unit), 'f', 1, 64)
	return strings.TrimSuffix(number, ".0")
}

// Exact is like [Bytes.String], but falls back on a smaller unit where that would round: "24G", but "24564M".
// Sizes that differ then never read as equal.
func (b Bytes) Exact() string {
	switch parsed, err := ParseBytes(b.String()); {
	case err == nil && parsed == b:
		return b.String()
	case b%MiB == 0:
		return fmt.Sprintf("%dM", b/MiB)
	case b%KiB == 0:
		return fmt.Sprintf("%dK", b/KiB)
	}
	return fmt.Sprintf("%d bytes", int64(b))
}
