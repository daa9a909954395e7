package state

import (
	"iter"
	"maps"
	"math/bits"
	"slices"

	"skerry/job"
)

// indexSet is a set of array indexes that changes in place. It maps the number of a word to its bits, so that one
// element and a range of a million are both cheap to add.
type indexSet map[int]uint64

// wordBits is how many indexes one word of an indexSet holds.
const wordBits = 64

// words yields the bits of some indexes, with the number of each word. A word may come more than once.
func words(indexes job.Indexes) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for _, r := range indexes {
			for i := r.First; i <= r.Last; {
				number := i / wordBits
				var word uint64
				for end := min(r.Last, (number+1)*wordBits-1); i <= end; i += r.Step {
					word |= 1 << (uint(i) % wordBits)
				}
				if !yield(number, word) {
					return
				}
			}
		}
	}
}

func (s indexSet) add(indexes job.Indexes) {
	for number, word := range words(indexes) {
		s[number] |= word
	}
}

func (s indexSet) remove(indexes job.Indexes) {
	for number, word := range words(indexes) {
		s[number] &^= word
		if s[number] == 0 {
			delete(s, number)
		}
	}
}

func (s indexSet) hasAny(indexes job.Indexes) bool {
	if len(s) == 0 {
		return false
	}
	for number, word := range words(indexes) {
		if s[number]&word != 0 {
			return true
		}
	}
	return false
}

// ranges lists the set as runs of consecutive indexes.
func (s indexSet) ranges() job.Indexes {
	var runs job.Indexes
	for _, number := range slices.Sorted(maps.Keys(s)) {
		for word := s[number]; word != 0; {
			skipped := bits.TrailingZeros64(word)
			length := bits.TrailingZeros64(^(word >> skipped))
			first := number*wordBits + skipped
			if n := len(runs); n > 0 && runs[n-1].Last == first-1 {
				runs[n-1].Last += length
			} else {
				runs = append(runs, job.IndexRange{First: first, Last: first + length - 1, Step: 1})
			}
			word &^= 1<<(skipped+length) - 1
		}
	}
	return runs
}
