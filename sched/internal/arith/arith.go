// Package arith is the whole-number arithmetic that the placement of jobs and of steps have in common.
package arith

import (
	"iter"
	"sort"
)

// CeilDiv divides and rounds up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// Times multiplies, and stops at more than any cluster has of anything, so that a few products still add up safely.
func Times[T ~int64](each T, n int) T {
	const most = 1 << 60
	if each != 0 && float64(each)*float64(n) > most {
		return most
	}
	return each * T(n)
}

// Largest returns the greatest number from least to most that is ok, or 0 if none is.
// If a number is ok, every smaller one in the range must be too.
func Largest(least, most int, ok func(int) bool) int {
	switch {
	case most < least:
		return 0
	case ok(most):
		return most
	case most == least || !ok(least):
		return 0
	}
	between := most - least - 1
	return least + sort.Search(between, func(i int) bool { return !ok(least + 1 + i) })
}

// Spread divides a total among some places as evenly as their capacities allow. The first places get the remainder.
func Spread(total int, capacities []int) []int {
	filledTo := func(level int) (sum int) {
		for _, capacity := range capacities {
			sum += min(capacity, level)
		}
		return sum
	}
	level := Largest(1, total, func(level int) bool { return filledTo(level) <= total })
	remainder := total - filledTo(level)
	parts := make([]int, len(capacities))
	for i, capacity := range capacities {
		parts[i] = min(capacity, level)
		if capacity > level && remainder > 0 {
			parts[i]++
			remainder--
		}
	}
	return parts
}

// Subsets yields, in lexical order, at most limit ways to choose size of the numbers below n. It reuses the slice.
func Subsets(n, size, limit int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if size > n {
			return
		}
		subset := make([]int, size)
		for i := range subset {
			subset[i] = i
		}
		for range limit {
			if !yield(subset) || !advance(subset, n) {
				return
			}
		}
	}
}

// advance changes a subset of the numbers below n to the next one, and reports false if it was the last.
func advance(subset []int, n int) bool {
	size := len(subset)
	raised := size - 1
	for raised >= 0 && subset[raised] == n-size+raised {
		raised--
	}
	if raised < 0 {
		return false
	}
	subset[raised]++
	for i := raised + 1; i < size; i++ {
		subset[i] = subset[i-1] + 1
	}
	return true
}
