package format

import (
	"fmt"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// Formatter writes the values that depend on more than themselves. All the rows of one listing have the same one.
type Formatter struct {
	Now        time.Time // Now is the cluster's time, in the caller's time zone.
	Cluster    string    // Cluster is the cluster's name.
	TimeFormat string    // TimeFormat is the value of $SLURM_TIME_FORMAT.
	// MaxIndexesLength is the most characters to print of an array's waiting indexes. Zero prints them all.
	MaxIndexesLength int
	// Unit is the one that sizes are forced into, by --units. Zero picks the largest that is exact.
	Unit job.Bytes
	// NoConvert leaves sizes in the unit that Slurm keeps them in, for --noconvert.
	NoConvert bool
	// LoadCluster asks for the nodes and settings, so it is called only for what a job itself cannot say.
	// Its result is empty if the cluster does not answer.
	LoadCluster func() *api.ClusterView

	mostCPUs map[string]int // It is by partition, and nil until it is needed.
}

// FormatTime writes a time in the user's format or, for the zero time, the word that the command has for none.
func (f *Formatter) FormatTime(t time.Time, none string) string {
	if t.IsZero() {
		return none
	}
	return formatTime(t, f.Now, f.TimeFormat)
}

// formatIndexes writes a set of indexes. One that is too long is cut after a whole range, and ends in "...".
func (f *Formatter) formatIndexes(indexes job.Indexes) string {
	const ellipsis = "..."
	// Slurm writes a stride, as in "0-20:2", only for over 5 elements that span over 10.
	if indexes.Last()-indexes.First() <= 10 || len(indexes) <= 5 && indexes.Len() <= 5 {
		indexes = indexes.Runs()
	}
	limit := f.MaxIndexesLength
	if limit == 0 {
		return indexes.String()
	}
	// Each range takes a digit and a comma at least, so this many are sure to pass the limit.
	text := indexes[:min(len(indexes), limit/2+2)].String()
	if len(text) <= limit {
		return text
	}
	text = text[:max(0, limit-len(ellipsis))]
	return text[:strings.LastIndexByte(text, ',')+1] + ellipsis
}

// SizeLetters are the letters of the units of size, from KiB up.
const SizeLetters = "KMGTP"

// SizeLetter is the letter of a unit from KiB to PiB.
func SizeLetter(unit job.Bytes) string {
	at := 0
	for smaller := topology.KiB; smaller < unit; smaller *= 1024 {
		at++
	}
	return SizeLetters[at : at+1]
}

// FormatSize writes a size that Slurm keeps in the given unit: "500M", "2G", "1.50G" or "303604K".
func (f *Formatter) FormatSize(size, unit job.Bytes) string {
	if size == 0 {
		return "0"
	}
	size = (size + unit - 1) / unit * unit // This rounds up to a whole unit.
	switch {
	case f.NoConvert && unit < topology.MiB:
		return Int(size)
	case f.Unit != 0:
		unit = f.Unit
	case !f.NoConvert:
		unit = largestExactUnit(size, unit)
	}
	if size%unit == 0 {
		return Int(size/unit) + SizeLetter(unit)
	}
	return fmt.Sprintf("%.2f%s", float64(size)/float64(unit), SizeLetter(unit))
}

// largestExactUnit goes up from unit for as long as size is a whole number of halves of the next unit, as Slurm does.
func largestExactUnit(size, unit job.Bytes) job.Bytes {
	for unit < topology.PiB {
		next := unit * 1024
		if size < next || size%(next/2) != 0 {
			break
		}
		unit = next
	}
	return unit
}

// FormatMemory writes memory that was requested or allocated, which Slurm keeps in MiB.
func (f *Formatter) FormatMemory(size job.Bytes) string { return f.FormatSize(size, topology.MiB) }

// PerGPU writes the CPUs or the MiB that a job wants for each GPU, or "" for zero.
func PerGPU(amount int64) string {
	if amount == 0 {
		return ""
	}
	return "gres/gpu:" + Int(amount)
}
