package state

import (
	"maps"
	"slices"

	"skerry/job"
)

type idSet map[job.ID]struct{}

// sorted is the only way in which Apply may go through a set, since a map's order differs between replicas.
func (set idSet) sorted() []job.ID { return slices.Sorted(maps.Keys(set)) }

// setMember adds an id to the set under a key, or removes it. It keeps no empty set.
func setMember[K comparable](sets map[K]idSet, key K, id job.ID, member bool) {
	if member {
		if sets[key] == nil {
			sets[key] = idSet{}
		}
		sets[key][id] = struct{}{}
		return
	}
	delete(sets[key], id)
	if len(sets[key]) == 0 {
		delete(sets, key)
	}
}
