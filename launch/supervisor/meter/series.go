package meter

import "skerry/job"

// series keeps at most job.MaxSamples evenly spaced points over any length of time. Whenever it is full, it merges
// them in pairs, and from then on puts twice as many samples into each point.
type series struct {
	points    []job.Sample
	halvings  int // Each point stands for two to the power of this many samples.
	inLastOne int // The last point stands for this many so far.
}

func (s *series) add(sample job.Sample) {
	if last := len(s.points) - 1; last >= 0 && s.inLastOne < 1<<s.halvings {
		s.points[last] = merge(s.points[last], sample)
		s.inLastOne++
		return
	}
	if len(s.points) == job.MaxSamples {
		s.halve()
	}
	s.points = append(s.points, sample)
	s.inLastOne = 1
}

func (s *series) halve() {
	const half = job.MaxSamples / 2
	for i := range half {
		s.points[i] = merge(s.points[2*i], s.points[2*i+1])
	}
	s.points = s.points[:half]
	s.halvings++
}

// merge keeps the higher memory, so that the series never loses its peak.
func merge(earlier, later job.Sample) job.Sample {
	later.Memory = max(earlier.Memory, later.Memory)
	return later
}
