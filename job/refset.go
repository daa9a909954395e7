package job

// RefSet is many references merged into one for each id, so that matching a job does not cost by their number.
// It takes no notice of steps. As in a Ref, an id with no indexes means the whole job or array.
type RefSet map[ID]Indexes

// NewRefSet merges references.
func NewRefSet(refs []Ref) RefSet {
	whole := map[ID]bool{}
	parts := map[ID][]Indexes{}
	for _, ref := range refs {
		parts[ref.ID] = append(parts[ref.ID], ref.Indexes)
		if len(ref.Indexes) == 0 {
			whole[ref.ID] = true
		}
	}
	set := make(RefSet, len(parts))
	for id := range parts {
		if whole[id] {
			set[id] = nil
		} else {
			set[id] = Union(parts[id]...)
		}
	}
	return set
}

// Add merges one more reference into the set. It returns the part of it that is new, if any is.
func (s RefSet) Add(ref Ref) (added Ref, isNew bool) {
	before, named := s[ref.ID]
	switch {
	case named && len(before) == 0:
		return Ref{}, false
	case !named || len(ref.Indexes) == 0:
		s[ref.ID] = ref.Indexes
		return ref, true
	}
	s[ref.ID] = Union(before, ref.Indexes)
	ref.Indexes = ref.Indexes.Subtract(before)
	return ref, len(ref.Indexes) > 0
}

// Select is [Ref.Select] for all of the references at once.
func (s RefSet) Select(j *Job) *Job {
	if indexes, named := s[j.ID]; named && len(indexes) == 0 {
		return j
	}
	if j.Array == nil {
		return nil
	}
	indexes, named := s[j.Array.ID]
	if !named {
		return nil
	}
	return Ref{ID: j.Array.ID, Indexes: indexes}.Select(j)
}
