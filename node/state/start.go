package state

import (
	"slices"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
	"skerry/sched/step"
)

func (s *State) submit(sub *Submission) job.ID {
	s.LastJob++
	j := copyJob(&sub.Job)
	j.ID = s.LastJob
	j.State = job.Pending
	j.Submitted = s.now
	if j.Request.Hold {
		j.Hold = job.HeldByUser
	}
	if j.Array != nil {
		array := *j.Array
		j.Array, array.ID = &array, j.ID
	}
	if sub.Program != nil {
		s.keepProgram(j, job.BatchStep, *sub.Program)
	}
	s.put(j)
	if j.Array != nil && !s.inFormat1() {
		s.arrays[j.ID].submitted = j.Array.Waiting
	}
	s.checkNewDependency(j.ID, sub.Past)
	return j.ID
}

func (s *State) applyPlan(p *Plan) {
	if p.Edits != s.Edits {
		return
	}
	for _, start := range p.Starts {
		s.start(start)
	}
	for _, preemption := range p.Preempt {
		if j := s.findRun(preemption.Victim); j != nil {
			s.stop(j, &job.Cause{Kind: job.ByPreemption, Job: preemption.For})
		}
	}
}

func (s *State) start(start sched.Start) {
	j := s.jobs[start.Job]
	if j == nil || j.State != job.Pending || j.Hold != "" || !s.isFree(start.Allocation) {
		return
	}
	var element job.Indexes
	if j.Array.Shared() {
		if start.Index == nil || !j.Array.Waiting.Has(*start.Index) {
			return
		}
		element = job.IndexesOf([]int{*start.Index})
	}
	j = s.detach(j, element)
	j.State = job.Running
	j.Started = s.now
	j.Cause = nil
	j.Partition = start.Partition
	j.TimeLimit = start.TimeLimit
	j.Allocation = start.Allocation
	if j.Request.Batch {
		batch := s.wholeStep(job.BatchStep, j.Allocation[:1])
		batch.Options = job.StepOptions{WorkDir: j.Request.WorkDir, Files: j.Request.Files}
		j.Steps = append(j.Steps, batch)
	}
	if s.Settings.AlwaysExtern {
		j.Steps = append(j.Steps, s.wholeStep(job.ExternStep, j.Allocation))
	}
	s.put(j)
}

// wholeStep makes a step that has one task on each of the shares, and all of their resources.
func (s *State) wholeStep(id job.StepID, shares job.Allocation) *job.Step {
	step := &job.Step{ID: id, Name: id.String(), State: job.Running, Started: s.now, Overlap: true}
	for rank, share := range shares {
		step.Allocs = append(step.Allocs, job.StepAlloc{Node: share.Node, Ranks: []int{rank}, CPUs: share.CPUs, GPUs: share.GPUs})
	}
	return step
}

// StepsCreated counts the steps that srun has made in this run, which is the next one's id.
func StepsCreated(j *job.Job) job.StepID {
	for _, step := range slices.Backward(j.Steps) {
		if step.ID >= 0 {
			return step.ID + 1
		}
	}
	return 0
}

func (s *State) createStep(n *NewStep) Answer {
	j := s.findRun(n.Run)
	if j == nil || j.State != job.Running || !step.Fits(j, &n.Step) {
		return Answer{Error: api.Errorf(api.Invalid, "job %d changed while the step was being made", n.Run.Job)}
	}
	created := n.Step
	created.ID = StepsCreated(j)
	created.State = job.Running
	created.Started = s.now
	j = copyJob(j)
	j.Steps = append(slices.Clip(j.Steps), &created)
	s.keepProgram(j, created.ID, n.Program)
	s.put(j)
	return Answer{Job: j.ID, Step: created.ID}
}
