package state

// This file is how jobs and steps come to be, and how a job starts.

import (
	"slices"

	"skerry/job"
	"skerry/sched"
	"skerry/sched/step"
)

// NextJob is the id that the next job gets.
func (s *State) NextJob() job.ID { return max(s.LastJob+1, s.Settings.FirstJobID) }

func (s *State) submit(sub *Submission) job.ID {
	s.LastJob = s.NextJob()
	j := copyJob(&sub.Job)
	j.ID = s.LastJob
	j.State = job.Pending
	j.Submitted = s.now
	if j.Request.Hold {
		j.Hold = job.HeldByUser
	}
	if j.Array != nil {
		j.Array = new(*j.Array)
		j.Array.ID = j.ID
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

// applyPlan drops a plan that was made before the last edit to jobs, nodes or settings.
func (s *State) applyPlan(p *Plan) {
	if p.Edits != s.Edits {
		return
	}
	for _, start := range p.Starts {
		s.start(start)
	}
	for _, preemption := range p.Preempt {
		j := s.findRun(preemption.Victim)
		if j == nil {
			continue
		}
		cause := &job.Cause{Kind: job.ByPreemption, Job: preemption.For}
		if !s.inFormat1() && len(j.Allocation) > 0 {
			cause.Vacated = j.Allocation[0].Node
		}
		s.stop(j, cause)
	}
}

// start passes over a start that the state has overtaken. The next pass decides again.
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
	j.CutBy = start.CutBy
	j.Allocation = start.Allocation
	set(&j.Request.Account, start.Account)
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

// wholeStep makes a step that has one task on each node of an allocation, and all of its resources.
func (s *State) wholeStep(id job.StepID, allocation job.Allocation) *job.Step {
	step := &job.Step{ID: id, Name: id.String(), State: job.Running, Started: s.now, Overlap: true}
	for rank, alloc := range allocation {
		whole := job.StepAlloc{Node: alloc.Node, Ranks: []int{rank}, CPUs: alloc.CPUs, GPUs: alloc.GPUs}
		step.Allocs = append(step.Allocs, whole)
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
		return Answer{Error: invalid("job %d changed while the step was being made", n.Run.Job)}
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
