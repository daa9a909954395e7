package state

import (
	"slices"
	"sort"

	"skerry/job"
)

// indexSet is a job.Indexes that changes in place. It keeps its ranges in rising chunks, and a change rewrites only
// the chunks that it reaches. So it stays cheap when a million elements come or go one by one, in any order.
// How it is cut into chunks differs between replicas, and no method's result depends on that.
type indexSet struct{ chunks []job.Indexes }

// maxChunkRanges is the most ranges in one chunk.
const maxChunkRanges = 128

func (s *indexSet) empty() bool { return len(s.chunks) == 0 }

// all lists the set.
func (s *indexSet) all() job.Indexes { return job.Union(s.chunks...) }

// reachedBy finds the chunks that reach into the span of some indexes. They are s.chunks[from:to].
func (s *indexSet) reachedBy(indexes job.Indexes) (from, to int) {
	if len(indexes) == 0 {
		return 0, 0
	}
	from = sort.Search(len(s.chunks), func(i int) bool { return s.chunks[i].Last() >= indexes.First() })
	to = sort.Search(len(s.chunks), func(i int) bool { return s.chunks[i].First() > indexes.Last() })
	return from, to
}

// include adds the indexes to the set, or removes them from it.
func (s *indexSet) include(indexes job.Indexes, member bool) {
	from, to := s.reachedBy(indexes)
	if !member {
		if s.hasAny(indexes) {
			s.replace(from, to, slices.Concat(s.chunks[from:to]...).Subtract(indexes))
		}
		return
	}
	// Indexes that lie between two chunks join a neighbour, so that they do not each begin a chunk.
	if from == to && from > 0 {
		from--
	} else if from == to && to < len(s.chunks) {
		to++
	}
	s.replace(from, to, job.Union(slices.Concat(s.chunks[from:to]...), indexes))
}

// replace puts ranges in the place of s.chunks[from:to], in chunks of about equal length.
func (s *indexSet) replace(from, to int, ranges job.Indexes) {
	count := len(ranges)/maxChunkRanges + 1
	chunks := slices.Collect(slices.Chunk(ranges, len(ranges)/count+1))
	s.chunks = slices.Replace(s.chunks, from, to, chunks...)
}

func (s *indexSet) hasAny(indexes job.Indexes) bool {
	from, to := s.reachedBy(indexes)
	return slices.ContainsFunc(s.chunks[from:to], indexes.Overlaps)
}

// among lists those of the indexes that are in the set.
func (s *indexSet) among(indexes job.Indexes) job.Indexes {
	from, to := s.reachedBy(indexes)
	return indexes.Intersect(slices.Concat(s.chunks[from:to]...))
}

// lastAmong finds the highest of the indexes that is in the set.
func (s *indexSet) lastAmong(indexes job.Indexes) (index int, found bool) {
	from, to := s.reachedBy(indexes)
	for _, chunk := range slices.Backward(s.chunks[from:to]) {
		if common := chunk.Intersect(indexes); len(common) > 0 {
			return common.Last(), true
		}
	}
	return 0, false
}
