package job

import (
	"slices"
	"sort"
)

// The operations here work range by range, so an array of a million elements costs no more than one of ten.
// Only a stride that does not run through the whole result is written out. Each result has the form of [IndexesOf].

// Intersect returns the indexes that are in both sets.
func (s Indexes) Intersect(other Indexes) Indexes {
	var parts []IndexRange
	for _, r := range s {
		for _, o := range other.within(r) {
			if common, found := r.intersect(o); found {
				parts = append(parts, common)
			}
		}
	}
	return normalForm(parts)
}

// Subtract returns the indexes that are not in the other set.
func (s Indexes) Subtract(other Indexes) Indexes {
	var parts []IndexRange
	for _, r := range s {
		next := r.First
		keepBefore := func(index int) {
			if next < index {
				parts = append(parts, IndexRange{First: next, Last: index - r.Step, Step: r.Step})
			}
		}
		for _, o := range other.within(r) {
			common, found := r.intersect(o)
			switch {
			case !found:
			case common.Step == r.Step:
				keepBefore(common.First)
				next = common.Last + r.Step
			case common.Step == 2*r.Step && common.First < common.Last:
				keepBefore(common.First)
				parts = append(parts, IndexRange{First: common.First + r.Step, Last: common.Last - r.Step, Step: common.Step})
				next = common.Last + r.Step
			default:
				for i := common.First; i <= common.Last; i += common.Step {
					keepBefore(i)
					next = i + r.Step
				}
			}
		}
		keepBefore(r.Last + r.Step)
	}
	return normalForm(parts)
}

// Union joins sets that lie one after another or share nothing, given in any order.
func Union(sets ...Indexes) Indexes {
	parts := slices.Concat(sets...)
	slices.SortFunc(parts, func(a, b IndexRange) int { return a.First - b.First })
	for i := 1; i < len(parts); i++ {
		if parts[i].First <= parts[i-1].Last { // Strides interleave.
			return IndexesOf(slices.Collect(parts.All()))
		}
	}
	return normalForm(parts)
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
	first := r.First + (max(0, o.First-r.First)+r.Step-1)/r.Step*r.Step
	// The two patterns repeat together after one common step, so a shared index lies within that.
	for end := min(last, first+step); first <= end; first += r.Step {
		if (first-o.First)%o.Step == 0 {
			return IndexRange{First: first, Last: last - (last-first)%step, Step: step}, true
		}
	}
	return IndexRange{}, false
}

func greatestCommonDivisor(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// normalForm rewrites rising ranges as [IndexesOf] would write their indexes.
func normalForm(parts Indexes) Indexes {
	if whole, even := oneStride(parts); even {
		return Indexes{whole}
	}
	var runs Indexes
	add := func(first, last int) {
		if n := len(runs); n > 0 && runs[n-1].Last == first-1 {
			runs[n-1].Last = last
		} else {
			runs = append(runs, IndexRange{First: first, Last: last, Step: 1})
		}
	}
	for _, r := range parts {
		if r.Step == 1 {
			add(r.First, r.Last)
			continue
		}
		for i := r.First; i <= r.Last; i += r.Step {
			add(i, i)
		}
	}
	return runs
}

// oneStride reports whether rising ranges hold more than two indexes, evenly spaced.
func oneStride(parts Indexes) (whole IndexRange, even bool) {
	count := parts.Len()
	if count <= 2 {
		return whole, false
	}
	whole = IndexRange{First: parts[0].First, Last: parts[len(parts)-1].Last}
	whole.Step = (whole.Last - whole.First) / (count - 1)
	next := whole.First
	for _, r := range parts {
		if r.First != next || r.First < r.Last && r.Step != whole.Step {
			return whole, false
		}
		next = r.Last + whole.Step
	}
	return whole, true
}
