package web

import "slices"

// byTurns keeps at most n items, in their order. Each owner's first is kept before anyone's
// second, and so on, so that one user's sweep does not push everyone else off the page.
func byTurns[T any, K comparable](items []T, n int, owner func(T) K) (kept []T) {
	if len(items) <= n {
		return items
	}
	var turns [][]int
	taken := map[K]int{}
	for i, item := range items {
		turn := taken[owner(item)]
		taken[owner(item)]++
		if turn == len(turns) {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], i)
	}
	chosen := slices.Concat(turns...)[:n]
	slices.Sort(chosen)
	for _, i := range chosen {
		kept = append(kept, items[i])
	}
	return kept
}
