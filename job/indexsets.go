package job

// The operations here work range by range, and each result is in the normal form of indexes_form.go.
// Only where different strides run through each other does the work grow with the indexes. The result may then have
// more than MaxIndexRanges ranges, which a caller that is going to keep it must check.

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"
	"sort"
)

// Intersect returns the indexes that are in both sets. It needs about as many ranges as they have together, at most.
func (s Indexes) Intersect(other Indexes) Indexes {
	var both indexBuilder
	for r := range s.common(other) {
		both.addRange(r)
	}
	return both.normalForm()
}

// Overlaps reports whether any index is in both sets.
func (s Indexes) Overlaps(other Indexes) bool {
	for range s.common(other) {
		return true
	}
	return false
}

// common yields rising ranges of the indexes that are in both sets.
func (s Indexes) common(other Indexes) iter.Seq[IndexRange] {
	if len(s) > len(other) {
		s, other = other, s
	}
	return func(yield func(IndexRange) bool) {
		for _, r := range s {
			for _, o := range other.within(r) {
				if common, found := r.intersect(o); found && !yield(common) {
					return
				}
			}
		}
	}
}

// Subtract returns the indexes that are not in the other set.
func (s Indexes) Subtract(other Indexes) Indexes {
	var rest indexBuilder
	for _, r := range s {
		r.subtract(other.within(r), &rest)
	}
	return rest.normalForm()
}

// subtract adds to rest those indexes of the range that are not in the other set.
func (r IndexRange) subtract(other Indexes, rest *indexBuilder) {
	next := r.First // This is the lowest index that has been neither kept nor dropped.
	keepBefore := func(index int) {
		if next < index {
			rest.addRange(IndexRange{First: next, Last: index - r.Step, Step: r.Step})
		}
	}
	for _, o := range other {
		common, found := r.intersect(o)
		if !found {
			continue
		}
		keepBefore(common.First)
		switch common.Step {
		case r.Step: // Nothing is left between the common indexes.
		case 2 * r.Step:
			rest.addRange(IndexRange{First: common.First + r.Step, Last: common.Last - r.Step, Step: common.Step})
		default:
			for index := common.First; index < common.Last; index += common.Step {
				rest.addRange(IndexRange{First: index + r.Step, Last: index + common.Step - r.Step, Step: r.Step})
			}
		}
		next = common.Last + r.Step
	}
	keepBefore(r.Last + r.Step)
}

// Union returns the indexes that are in any of the sets.
func Union(sets ...Indexes) Indexes { return unionOf(slices.Concat(sets...)) }

// unionOf joins ranges that may overlap, and come in any order. It uses their slice as its own.
func unionOf(ranges []IndexRange) Indexes {
	slices.SortFunc(ranges, func(a, b IndexRange) int { return cmp.Compare(a.First, b.First) })
	ranges = slices.Compact(ranges)
	var all indexBuilder
	if !anyOverlap(ranges) {
		for _, r := range ranges {
			all.addRange(r)
		}
		return all.normalForm()
	}
	remaining := rangeHeap(ranges) // A sorted slice is a heap.
	next := 0                      // All indexes below this have been added.
	for len(remaining) > 0 {
		if remaining[0].First >= next {
			part := remaining.lowestPart()
			all.addRange(part)
			next = part.Last + 1
		}
		remaining.advanceLowest(next)
	}
	return all.normalForm()
}

// anyOverlap reports whether one of some sorted ranges begins before another has ended.
func anyOverlap(ranges []IndexRange) bool {
	for i := 1; i < len(ranges); i++ {
		if ranges[i].First <= ranges[i-1].Last {
			return true
		}
	}
	return false
}

// rangeHeap keeps the range that begins lowest at its top.
type rangeHeap []IndexRange

func (h rangeHeap) Len() int           { return len(h) }
func (h rangeHeap) Less(a, b int) bool { return h[a].First < h[b].First }
func (h rangeHeap) Swap(a, b int)      { h[a], h[b] = h[b], h[a] }
func (h *rangeHeap) Push(r any)        { *h = append(*h, r.(IndexRange)) }

func (h *rangeHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil // No caller wants the range.
}

// lowestPart is as much of the top range as has no other range's index in its gaps.
func (h rangeHeap) lowestPart() IndexRange {
	part := h[0]
	if part.Step == 1 {
		return part
	}
	for _, child := range h[1:min(len(h), 3)] {
		part = part.upTo(child.First)
	}
	return part
}

// advanceLowest drops the top range's indexes below next.
func (h *rangeHeap) advanceLowest(next int) {
	top := &(*h)[0]
	top.First = top.firstFrom(next)
	if top.First > top.Last {
		heap.Pop(h)
	} else {
		heap.Fix(h, 0)
	}
}

// within returns the ranges of the set that reach into the span of r.
func (s Indexes) within(r IndexRange) Indexes {
	from := sort.Search(len(s), func(i int) bool { return s[i].Last >= r.First })
	to := sort.Search(len(s), func(i int) bool { return s[i].First > r.Last })
	return s[from:max(from, to)]
}

func (r IndexRange) intersect(o IndexRange) (common IndexRange, found bool) {
	if o.Step > r.Step {
		r, o = o, r
	}
	last := min(r.Last, o.Last)
	step := r.Step / greatestCommonDivisor(r.Step, o.Step) * o.Step
	first := r.firstFrom(o.First)
	// The two patterns repeat together after one common step, so a shared index lies within that.
	for end := min(last, first+step); first <= end; first += r.Step {
		if (first-o.First)%o.Step == 0 {
			return IndexRange{First: first, Last: last, Step: step}.upTo(last), true
		}
	}
	return IndexRange{}, false
}

func greatestCommonDivisor(a, b int) int {
	for b != 0 {
		remainder := a % b
		a = b
		b = remainder
	}
	return a
}
