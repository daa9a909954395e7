package history

// This file has what the catalog keeps of a row, and how a block of that is encoded.

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/state"
	"skerry/node/usage"
)

// Summary is as much of a run as searches and sums need. A job that has not ended can have one too.
type Summary struct {
	// Row is the number of its row, or zero.
	Row uint64
	Heading
	// Started is in Unix nanoseconds, and zero for a job that never started.
	Started int64
	// Index is that of an array's element. If IsShared, the row stands for several, and only its job says which.
	Index    int
	IsShared bool
	// Rerun says that another run of the job followed.
	Rerun bool
	// Hours is what the whole run was allocated and used.
	Hours usage.Hours
	// allocs has a line for each node, with its name and then its CPUs, parts of GPUs and memory.
	allocs string
}

// Heading is the part of a Summary that takes no work to get from a job.
type Heading struct {
	ID      job.ID
	ArrayID job.ID // It is zero outside arrays.
	State   job.State
	User    string
	Name    string
	Account string
	// These are in Unix nanoseconds. Ended is zero for a job that has not.
	Submitted int64
	Ended     int64
}

// HeadingOf suits a job in any state.
func HeadingOf(j *job.Job) Heading {
	heading := Heading{
		ID:        j.ID,
		State:     j.State,
		User:      usage.ByUser(j),
		Name:      j.Request.Name,
		Account:   j.Request.Account,
		Submitted: int64(unixNanoseconds(j.Submitted)),
	}
	if j.State.Ended() {
		heading.Ended = int64(unixNanoseconds(j.Ended))
	}
	if j.Array != nil {
		heading.ArrayID = j.Array.ID
	}
	return heading
}

// SummaryOf counts the hours of a job that has not ended up to now.
func SummaryOf(j *job.Job, now time.Time) Summary {
	summary := Summary{Heading: HeadingOf(j), IsShared: j.Array.Shared()}
	if j.Array != nil {
		summary.Index = j.Array.Index
	}
	if j.State != job.Pending {
		summary.Started = int64(unixNanoseconds(j.Started))
	}
	summary.Hours = usage.Clip(j, usage.Period{End: now.Add(time.Second)}, now).Hours()
	var allocs []byte
	for i := range j.Allocation {
		amount := j.Allocation[i].Amount()
		allocs = fmt.Appendf(allocs, "\n%s %d %d %d",
			j.Allocation[i].Node, amount.CPUs, amount.Of(job.GPU), int64(amount.Memory))
	}
	summary.allocs = string(allocs)
	return summary
}

func summaryOfRow(row state.Row) Summary {
	summary := SummaryOf(row.Job, row.Job.Ended)
	summary.Row = row.Number
	summary.Rerun = row.Rerun
	return summary
}

// RanOn reports whether the run had an alloc on a node.
func (s *Summary) RanOn(node string) bool { return strings.Contains(s.allocs, "\n"+node+" ") }

// BookedOn returns what the run had on one node. Its GPUs are in parts of a job.WholeGPU.
func (s *Summary) BookedOn(node string) (cpus, gpuParts, memory int64) {
	_, rest, _ := strings.Cut(s.allocs, "\n"+node+" ")
	line, _, _ := strings.Cut(rest, "\n")
	numbers := []*int64{&cpus, &gpuParts, &memory}
	for _, number := range numbers {
		var digits string
		digits, line, _ = strings.Cut(line, " ")
		*number, _ = strconv.ParseInt(digits, 10, 64) // It is zero if the run was not there.
	}
	return cpus, gpuParts, memory
}

// A block is the count of its texts, the length of each, the texts, and then a record for each summary. A record names
// its texts by their places in that list, so a text that many rows have is stored once.
const (
	lengthSize = 4
	placeSize  = 2
	// A record has five texts, two flags, the index, and eleven other numbers.
	recordSize = 5*placeSize + 2 + lengthSize + 11*numberSize
)

func encodeBlock(summaries []Summary) []byte {
	order := binary.LittleEndian
	places := map[string]uint16{}
	var lengths, texts, records []byte
	for _, s := range summaries {
		for _, text := range []string{string(s.State), s.User, s.Name, s.Account, s.allocs} {
			if _, isListed := places[text]; !isListed {
				places[text] = uint16(len(places))
				lengths = order.AppendUint32(lengths, uint32(len(text)))
				texts = append(texts, text...)
			}
			records = order.AppendUint16(records, places[text])
		}
		records = append(records, flagByte(s.IsShared), flagByte(s.Rerun))
		records = order.AppendUint32(records, uint32(s.Index))
		for _, number := range []int64{int64(s.Row), int64(s.ID), int64(s.ArrayID), s.Submitted, s.Started, s.Ended} {
			records = order.AppendUint64(records, uint64(number))
		}
		for _, hours := range []float64{s.Hours.CPU, s.Hours.GPU, s.Hours.GiB, s.Hours.UsedCPU, s.Hours.PeakGiB} {
			records = order.AppendUint64(records, math.Float64bits(hours))
		}
	}
	return slices.Concat(order.AppendUint32(nil, uint32(len(places))), lengths, texts, records)
}

func flagByte(isSet bool) byte {
	if isSet {
		return 1
	}
	return 0
}

// blockDecoder keeps its buffers from one block to the next, since a scan reads thousands.
type blockDecoder struct {
	texts     []string
	summaries []Summary
}

// decode returns summaries that last until its next call. It panics on a malformed block, which a transaction reports
// as damage.
func (d *blockDecoder) decode(block []byte) []Summary {
	order := binary.LittleEndian
	count := int(order.Uint32(block))
	lengths := block[lengthSize:][:count*lengthSize]
	size := 0
	for length := range slices.Chunk(lengths, lengthSize) {
		size += int(order.Uint32(length))
	}
	rest := block[lengthSize+len(lengths):]
	joined := string(rest[:size])
	d.texts = d.texts[:0]
	for length := range slices.Chunk(lengths, lengthSize) {
		d.texts = append(d.texts, joined[:order.Uint32(length)])
		joined = joined[order.Uint32(length):]
	}

	records := rest[size:]
	d.summaries = slices.Grow(d.summaries[:0], blockRows)[:len(records)/recordSize]
	for i := range d.summaries {
		d.decodeRecord((*[recordSize]byte)(records[i*recordSize:]), &d.summaries[i])
	}
	return d.summaries
}

func (d *blockDecoder) decodeRecord(record *[recordSize]byte, s *Summary) {
	const (
		flagsOffset   = 5 * placeSize
		indexOffset   = flagsOffset + 2
		numbersOffset = indexOffset + lengthSize
	)
	order := binary.LittleEndian
	text := func(i int) string { return d.texts[order.Uint16(record[i*placeSize:])] }
	number := func(i int) uint64 { return order.Uint64(record[numbersOffset+i*numberSize:]) }

	s.State = job.State(text(0))
	s.User = text(1)
	s.Name = text(2)
	s.Account = text(3)
	s.allocs = text(4)
	s.IsShared = record[flagsOffset] != 0
	s.Rerun = record[flagsOffset+1] != 0
	s.Index = int(order.Uint32(record[indexOffset:]))
	s.Row = number(0)
	s.ID = job.ID(number(1))
	s.ArrayID = job.ID(number(2))
	s.Submitted = int64(number(3))
	s.Started = int64(number(4))
	s.Ended = int64(number(5))
	s.Hours.CPU = math.Float64frombits(number(6))
	s.Hours.GPU = math.Float64frombits(number(7))
	s.Hours.GiB = math.Float64frombits(number(8))
	s.Hours.UsedCPU = math.Float64frombits(number(9))
	s.Hours.PeakGiB = math.Float64frombits(number(10))
}
