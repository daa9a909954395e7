package state

// A condition that names elements of an array cannot be decided while one of them has not got far enough. So it watches
// one such element, and is looked at again only when that one moves on. It picks the highest, which starts last.
//
// Replicas may watch different elements, since one that was restored has picked afresh. They still agree, because a
// job is rechecked only when no element is left to watch, and that depends on the state alone.

import "skerry/job"

// conditionID is one condition of a waiting job, by its position in the dependency.
type conditionID struct {
	waiter   job.ID
	position int
}

type conditionSet map[conditionID]struct{}

// element is one index of an array.
type element struct {
	array job.ID
	index int
}

// elementWatches is the undecided conditions that name elements.
type elementWatches struct {
	// needElement is the conditions that need an element to watch. It is empty between entries.
	needElement conditionSet
	// watched and watchers are the two directions of one relation. Watchers is by array, and then by index.
	watched  map[conditionID]element
	watchers map[job.ID]map[int]conditionSet
}

func newElementWatches() elementWatches {
	return elementWatches{
		needElement: conditionSet{},
		watched:     map[conditionID]element{},
		watchers:    map[job.ID]map[int]conditionSet{},
	}
}

// add and remove follow the conditions of the waiting jobs in the state.
func (w *elementWatches) add(id conditionID) { w.needElement[id] = struct{}{} }

func (w *elementWatches) remove(id conditionID) {
	delete(w.needElement, id)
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

// watch has a condition wait for one element.
func (w *elementWatches) watch(id conditionID, on element) {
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

// wake makes the conditions that watch some elements pick another, since those have changed their state.
// It goes through those elements or through the watched ones, whichever are fewer.
func (w *elementWatches) wake(changed *job.Array) {
	byIndex := w.watchers[changed.ID]
	release := func(index int) {
		for id := range byIndex[index] {
			w.remove(id)
			w.add(id)
		}
	}
	indexes := changed.Indexes()
	if indexes.Len() <= len(byIndex) {
		for index := range indexes.All() {
			release(index)
		}
		return
	}
	for index := range byIndex {
		if indexes.Has(index) {
			release(index)
		}
	}
}

// pickWatches finds an element for each condition that needs one. It returns the jobs of those that have none left.
func (s *State) pickWatches() idSet {
	due := idSet{}
	for id := range s.watches.needElement {
		j := s.jobs[id.waiter]
		condition := &j.Request.Dependency.Conditions[id.position]
		target := s.awaited(j, condition) // This is the jobs or elements that the condition is about.
		array := s.arrays[target.ID]
		if array == nil || len(target.Indexes) == 0 {
			continue // It waits for a whole job or array after all.
		}
		blocking := &array.unfinished // These elements keep the condition from being decided.
		if condition.Kind == job.After {
			blocking = &array.waiting
		}
		if index, found := blocking.lastAmong(target.Indexes); found {
			s.watches.watch(id, element{target.ID, index})
		} else {
			due[j.ID] = struct{}{}
		}
	}
	s.watches.needElement = emptied(s.watches.needElement)
	return due
}
