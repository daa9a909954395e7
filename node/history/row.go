package history

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/state"
)

// The buckets. Keys are big-endian numbers, and n is a row's number.
const (
	metaBucket  = "meta"   // See metaKey and sealKey.
	rowBucket   = "rows"   // n: a checksum, then the wire encoding of a state.Row.
	runBucket   = "runs"   // job id, attempt: n.
	arrayBucket = "arrays" // array id, n: nothing.
	timeBucket  = "times"  // uid + 1 or 0 for everyone, n: submitted and ended in Unix seconds, and the uid.
	userBucket  = "users"  // uid, the user's name: nothing.
	dayBucket   = "days"   // day: the lowest n of a job that ended on it.
	sumSuffix   = ".sums"  // After the name of an index. The prefix of a group: its sum.
)

func key(numbers ...uint64) []byte {
	k := make([]byte, 0, 8*len(numbers))
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return k
}

// numberAt reads the i-th number of a key or value.
func numberAt(k []byte, i int) uint64 { return binary.BigEndian.Uint64(k[8*i:]) }

func seconds(t time.Time) uint64 { return uint64(max(0, t.Unix())) }

func dayOf(t time.Time) uint64 { return seconds(t) / 86400 }

func runKey(j *job.Job) []byte { return key(uint64(j.ID), uint64(j.Attempt)) }

func userKey(j *job.Job) []byte { return append(key(uint64(j.User.UID)), j.User.Name...) }

func encode(row state.Row) []byte {
	body := wire.Marshal(row)
	return append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...)
}

func decode(value []byte) (row state.Row, ok bool) {
	if len(value) <= 4 || binary.BigEndian.Uint32(value) != crc32.ChecksumIEEE(value[4:]) {
		return row, false
	}
	err := wire.Unmarshal(value[4:], &row)
	return row, err == nil && row.Job != nil
}

// row reads a row that must be there, and gives its stored size too.
func (t tables) row(n uint64) (state.Row, int, error) {
	value := t.rows.Get(key(n))
	row, ok := decode(value)
	if !ok || row.Number != n {
		return row, 0, damagef("row %d is lost or changed", n)
	}
	return row, len(value), nil
}

// eachRow visits the rows above after in order, until visit returns false.
// It goes by an index, which unlike the rows' own bucket would show that one is missing.
func (t tables) eachRow(after uint64, visit func(row state.Row, size int) bool) error {
	var damage error
	err := t.times.scan(key(0), key(0, after+1), func(k, _ []byte) bool {
		row, size, err := t.row(numberAt(k, 1))
		damage = err
		return err == nil && visit(row, size)
	})
	if err != nil {
		return err
	}
	return damage
}

// entry is a key and value of an index.
type entry struct {
	index      index
	key, value []byte
}

// entriesOf lists the entries that a row has to itself. Those of users and days are shared, and outlast it.
func (t tables) entriesOf(row state.Row) []entry {
	j := row.Job
	n := row.Number
	span := key(seconds(j.Submitted), seconds(j.Ended), uint64(j.User.UID))
	entries := []entry{
		{t.runs, runKey(j), key(n)},
		{t.times, key(0, n), span},
		{t.times, key(uint64(j.User.UID)+1, n), span},
	}
	if j.Array != nil {
		entries = append(entries, entry{t.arrays, key(uint64(j.Array.ID), n), []byte{}})
	}
	return entries
}
