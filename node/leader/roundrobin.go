package leader

import "slices"

// keepRoundRobin keeps at most limit items, in their order. Each owner's first item is kept before anyone's second,
// and so on, so that one user's many jobs do not push everyone else's off the page.
func keepRoundRobin[T any, K comparable](items []T, limit int, ownerOf func(T) K) []T {
	if len(items) <= limit {
		return items
	}
	// The first round has the indexes of every owner's first item, the second those of their second, and so on.
	var rounds [][]int
	countByOwner := map[K]int{}
	for i, item := range items {
		owner := ownerOf(item)
		round := countByOwner[owner]
		countByOwner[owner]++
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], i)
	}

	chosen := slices.Concat(rounds...)[:limit]
	slices.Sort(chosen)
	kept := make([]T, 0, limit)
	for _, i := range chosen {
		kept = append(kept, items[i])
	}
	return kept
}
