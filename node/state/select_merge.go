package state

// Each reference to waiting elements cuts a record out of their array. So when a call has many references, those to
// one array are merged first. That changes neither the elements that are acted on nor the references that are unknown.

import "skerry/job"

// maxUnmergedRefs is the most references that are taken one by one, each with its own record and its own refusals.
const maxUnmergedRefs = 100

// refGroup is what references have in common that can be merged.
type refGroup struct {
	array   job.ID
	hasStep bool
	step    job.StepID
	whole   bool
	// anyUnfinished keeps the references apart whose ended elements Each passes over.
	anyUnfinished bool
}

// mergeRefs puts each merged reference in the place of the first of its group.
func (s *State) mergeRefs(refs []job.Ref) []job.Ref {
	if s.inFormat1() || len(refs) <= maxUnmergedRefs {
		return refs
	}
	var merged []job.Ref
	places := map[refGroup]int{}
	parts := map[refGroup][]job.Indexes{}
	present := map[job.ID]job.Indexes{}
	for _, ref := range refs {
		if s.arrays[ref.ID] == nil {
			merged = append(merged, ref)
			continue
		}
		group := s.groupOf(ref)
		if !group.whole && !group.anyUnfinished {
			if present[ref.ID] == nil {
				present[ref.ID] = s.elementsPresent(ref.ID)
			}
			if !ref.Indexes.Overlaps(present[ref.ID]) {
				merged = append(merged, ref) // It is reported as unknown.
				continue
			}
		}
		if parts[group] == nil {
			places[group] = len(merged)
			merged = append(merged, ref)
		}
		parts[group] = append(parts[group], ref.Indexes)
	}
	for group, place := range places {
		merged[place].Indexes = job.Union(parts[group]...)
	}
	return merged
}

// groupOf takes a reference to an array in the state.
func (s *State) groupOf(ref job.Ref) refGroup {
	group := refGroup{
		array:         ref.ID,
		whole:         len(ref.Indexes) == 0,
		anyUnfinished: s.arrays[ref.ID].unfinished.hasAny(ref.Indexes),
	}
	if ref.Step != nil {
		group.hasStep = true
		group.step = *ref.Step
	}
	return group
}

// elementsPresent lists the elements of an array that have not been forgotten.
func (s *State) elementsPresent(array job.ID) job.Indexes {
	var parts []job.Indexes
	for id := range s.arrays[array].records { // Union does not depend on their order.
		parts = append(parts, s.jobs[id].Array.Indexes())
	}
	return job.Union(parts...)
}
