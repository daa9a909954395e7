package history

// This file drops the texts that are too old, or for which there is no room.

import (
	"maps"
	"slices"
	"time"
)

const (
	// keepScriptsFor is how long after a job's end its program is kept, unless keep_history is shorter.
	keepScriptsFor = 30 * 24 * time.Hour
	// MaxScriptBytesOfUser bounds the scripts and arguments of one user's jobs, and MaxScriptBytes those of all.
	MaxScriptBytesOfUser = 64 << 20
	MaxScriptBytes       = 512 << 20
)

// ScriptRetention is how long programs are kept under a keep_history, which is zero for no limit.
func ScriptRetention(keepHistory time.Duration) time.Duration {
	if keepHistory <= 0 {
		return keepScriptsFor
	}
	return min(keepHistory, keepScriptsFor)
}

// textBounds is those two bounds, which tests make smaller.
type textBounds struct {
	ofUser uint64
	ofAll  uint64
}

// PruneScripts removes a batch of the texts that no job has had which ended at a time or later. It reports whether
// more may remain.
func (s *Store) PruneScripts(before time.Time) (more bool, err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	err = s.flushLocked(func(b buckets) (err error) {
		more, err = b.removeTextsBefore(unixNanoseconds(before))
		return err
	})
	return more, err
}

func (b buckets) removeTextsBefore(moment uint64) (more bool, err error) {
	bytesByUID, err := b.bytesByOwner()
	if err != nil {
		return false, err
	}
	removed := 0
	for uid := range bytesByUID {
		err := b.removeOldestTexts(uid, func(lastEnd, _ uint64) bool {
			if lastEnd >= moment || removed == maxRemovedRows {
				return false
			}
			removed++
			return true
		})
		if err != nil {
			return false, err
		}
	}
	return removed == maxRemovedRows, nil
}

// makeRoomForTexts drops the oldest texts of each user who has more than the allowance.
func (b buckets) makeRoomForTexts(bounds textBounds) error {
	bytesByUID, err := b.bytesByOwner()
	if err != nil {
		return err
	}
	allowance := bounds.allowance(slices.Sorted(maps.Values(bytesByUID)))
	for uid, left := range bytesByUID {
		if left <= allowance {
			continue
		}
		err := b.removeOldestTexts(uid, func(_, size uint64) bool {
			if left <= allowance {
				return false
			}
			left -= size
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// allowance is the most that each user may keep, given in rising order what each has. When all together have too
// much, only those with the most give way, so nobody loses a script to a user who keeps more.
func (bounds textBounds) allowance(bytesOfUsers []uint64) uint64 {
	left := bounds.ofAll
	for i, bytes := range bytesOfUsers {
		equalPart := left / uint64(len(bytesOfUsers)-i)
		kept := min(bytes, bounds.ofUser)
		if kept > equalPart {
			return equalPart
		}
		left -= kept
	}
	return bounds.ofUser
}

func (b buckets) bytesByOwner() (map[uint64]uint64, error) {
	bytesByUID := map[uint64]uint64{}
	err := b.owners.scan(nil, nil, func(key, value []byte) bool {
		bytesByUID[unpack(key, 0)] = unpack(value, 0)
		return true
	})
	return bytesByUID, err
}

// removeOldestTexts removes a user's texts in the order of their last use, up to the first that is not unwanted.
func (b buckets) removeOldestTexts(uid uint64, unwanted func(lastEnd, size uint64) bool) error {
	// The keys are collected first, because a bucket must not change under a cursor.
	var keys []textKey
	err := b.ages.scan(pack(uid), pack(uid), func(age, size []byte) bool {
		key, lastEnd := splitAgeKey(age)
		if !unwanted(lastEnd, unpack(size, 0)) {
			return false
		}
		keys = append(keys, key)
		return true
	})
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := b.removeText(key); err != nil {
			return err
		}
	}
	return nil
}
