package sched

import (
	"iter"
	"sort"

	"skerry/job"
)

// flag makes a condition a sort key or a summand.
func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int {
	if b == 1 {
		return a
	}
	return (a + b - 1) / b
}

// times multiplies, and stops at more memory than any cluster has.
func times(each job.Bytes, n int) job.Bytes {
	const most = 1 << 60
	if each != 0 && float64(each)*float64(n) > most {
		return most
	}
	return each * job.Bytes(n)
}

// largest is the greatest number from least to most that is ok, or 0. Whatever is ok must be ok when smaller.
func largest(least, most int, ok func(int) bool) int {
	switch {
	case most < least:
		return 0
	case ok(most):
		return most
	case most == least || !ok(least):
		return 0
	}
	return least + sort.Search(most-least-1, func(i int) bool { return !ok(least + 1 + i) })
}

// spread shares total out as evenly as the capacities allow. The first places get the odd ones.
func spread(total int, capacities []int) []int {
	filled := func(level int) (n int) {
		for _, c := range capacities {
			n += min(c, level)
		}
		return n
	}
	level := largest(1, total, func(level int) bool { return filled(level) <= total })
	odd := total - filled(level)
	parts := make([]int, len(capacities))
	for i, c := range capacities {
		parts[i] = min(c, level)
		if c > level && odd > 0 {
			parts[i]++
			odd--
		}
	}
	return parts
}

// subsets yields up to limit choices of k of the numbers below n. It reuses the slice.
func subsets(n, k, limit int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		set := make([]int, k)
		for i := range set {
			set[i] = i
		}
		for ; limit > 0 && k <= n && yield(set); limit-- {
			i := k - 1
			for i >= 0 && set[i] == n-k+i {
				i--
			}
			if i < 0 {
				return
			}
			for set[i]++; i+1 < k; i++ {
				set[i+1] = set[i] + 1
			}
		}
	}
}
