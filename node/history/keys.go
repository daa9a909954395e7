package history

// This file encodes the keys and values of the indexes. The package's overview has a table of them.

import (
	"encoding/binary"
	"time"

	"skerry/job"
)

// numberSize is the length of each number in a key or value.
const numberSize = 8

// pack encodes numbers one after the other. They are big-endian, so that keys sort as their numbers do.
func pack(numbers ...uint64) []byte {
	packed := make([]byte, 0, numberSize*len(numbers))
	for _, number := range numbers {
		packed = binary.BigEndian.AppendUint64(packed, number)
	}
	return packed
}

// unpack returns the i-th number that pack encoded. It panics on data that is too short, which a transaction
// reports as damage.
func unpack(packed []byte, i int) uint64 { return binary.BigEndian.Uint64(packed[numberSize*i:]) }

// rowNumberOf returns the row's number from a key of the arrays or times index, where it comes second.
func rowNumberOf(key []byte) uint64 { return unpack(key, 1) }

// runKey is the key of a job's run in the runs index.
func runKey(j *job.Job) []byte { return pack(uint64(j.ID), uint64(j.Attempt)) }

// packSpan makes a value of the arrays index. It lets a query for some elements pass over the rows of the others.
func packSpan(elements job.Indexes) []byte {
	return pack(uint64(elements.First()), uint64(elements.Last()))
}

// spanMayHold reports whether a value of the arrays index allows that its row has any of some elements.
// With no element named, it asks about the whole array.
func spanMayHold(value []byte, elements job.Indexes) bool {
	if len(elements) == 0 || len(value) == 0 {
		return true
	}
	span := job.IndexRange{First: int(unpack(value, 0)), Last: int(unpack(value, 1)), Step: 1}
	return elements.Overlaps(job.Indexes{span})
}

// userKey is the key of a job's owner in the users index.
func userKey(j *job.Job) []byte { return append(pack(uint64(j.User.UID)), j.User.Name...) }

func splitUserKey(key []byte) (uid uint64, name string) {
	return unpack(key, 0), string(key[numberSize:])
}

// dayKey is the key of a time's day, in UTC, in the days index.
func dayKey(t time.Time) []byte {
	const secondsPerDay = 24 * 60 * 60
	return pack(unixSeconds(t) / secondsPerDay)
}

// unixSeconds counts times before 1970, such as the zero time, as 0.
func unixSeconds(t time.Time) uint64 { return uint64(max(0, t.Unix())) }

// unixNanoseconds also counts times before 1970 as 0.
func unixNanoseconds(t time.Time) uint64 {
	return unixSeconds(t)*uint64(time.Second) + uint64(t.Nanosecond())
}

// allUsersSection is the section of the times index that lists every row. The first number of a key there is its
// section, and each row is listed twice: in this section and in its owner's.
const allUsersSection uint64 = 0

// userSection is the section of the times index that lists one user's rows.
func userSection(uid uint64) uint64 { return uid + 1 }

// summary is a value of the times index. It lets a query rule out a row without reading it.
type summary struct {
	submitted uint64 // Both times are in Unix seconds.
	ended     uint64
	uid       uint64
}

func packSummary(j *job.Job) []byte {
	return pack(unixSeconds(j.Submitted), unixSeconds(j.Ended), uint64(j.User.UID))
}

func unpackSummary(value []byte) summary {
	return summary{
		submitted: unpack(value, 0),
		ended:     unpack(value, 1),
		uid:       unpack(value, 2),
	}
}
