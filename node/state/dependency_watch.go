package state

// A condition that names elements of an array cannot be decided while one of them has not got far enough. So it watches
// one such element, and is looked at again only when that one moves on. It picks the highest, which starts last.
//
// Replicas may watch different elements, since one that was restored has picked afresh. They still agree, because a
// job is rechecked only when no element is left to watch, and that depends on the state alone.

import "skerry/job"

// conditionID is one condition of a waiting job, by its place in the dependency.
type conditionID struct {
	waiter job.ID
	place  int
}

type conditionSet map[conditionID]struct{}

// element is one index of an array.
type element struct {
	array job.ID
	index int
}

// elementWatches is the undecided conditions that name elements.
type elementWatches struct {
	// unplaced is the conditions that need an element to watch. It is empty between entries.
	unplaced conditionSet
	// watched and watchers are the two directions of one relation. Watchers is by array, and then by index.
	watched  map[conditionID]element
	watchers map[job.ID]map[int]conditionSet
}

func newElementWatches() elementWatches {
	return elementWatches{
		unplaced: conditionSet{},
		watched:  map[conditionID]element{},
		watchers: map[job.ID]map[int]conditionSet{},
	}
}

func (w *elementWatches) add(id conditionID) { w.unplaced[id] = struct{}{} }

func (w *elementWatches) remove(id conditionID) {
	delete(w.unplaced, id)
	on, found := w.watched[id]
	if !found {
		return
	}
	delete(w.watched, id)
	byIndex := w.watchers[on.array]
	delete(byIndex[on.index], id)
	if len(byIndex[on.index]) == 0 {
		delete(byIndex, on.index)
	}
	if len(byIndex) == 0 {
		delete(w.watchers, on.array)
	}
}

func (w *elementWatches) place(id conditionID, on element) {
	if w.watchers[on.array] == nil {
		w.watchers[on.array] = map[int]conditionSet{}
	}
	byIndex := w.watchers[on.array]
	if byIndex[on.index] == nil {
		byIndex[on.index] = conditionSet{}
	}
	byIndex[on.index][id] = struct{}{}
	w.watched[id] = on
}

// wake has the conditions that watch a record's elements placed again.
// It goes through those elements or through the watched ones, whichever are fewer.
func (w *elementWatches) wake(record *job.Array) {
	byIndex := w.watchers[record.ID]
	unplace := func(index int) {
		for id := range byIndex[index] {
			w.remove(id)
			w.add(id)
		}
	}
	indexes := record.Indexes()
	if indexes.Len() <= len(byIndex) {
		for index := range indexes.All() {
			unplace(index)
		}
		return
	}
	for index := range byIndex {
		if indexes.Has(index) {
			unplace(index)
		}
	}
}

// placeWatches finds an element for each condition that needs one. It returns the jobs of those that have none left.
func (s *State) placeWatches() idSet {
	due := idSet{}
	for id := range s.watches.unplaced {
		j := s.jobs[id.waiter]
		condition := &j.Request.Dependency.Conditions[id.place]
		on := s.awaited(j, condition)
		array := s.arrays[on.ID]
		if array == nil || len(on.Indexes) == 0 {
			continue // It waits for a whole job or array after all.
		}
		behind := &array.unfinished
		if condition.Kind == job.After {
			behind = &array.waiting
		}
		if index, found := behind.lastAmong(on.Indexes); found {
			s.watches.place(id, element{on.ID, index})
		} else {
			due[j.ID] = struct{}{}
		}
	}
	s.watches.unplaced = emptied(s.watches.unplaced)
	return due
}
