package state

// A job may depend on a user's process: the srun or salloc that owns it, the srun of a step, or an mpirun.
// That process's node watches it, and reports its end.

import (
	"slices"

	"skerry/job"
)

// Involved lists the nodes that get an assignment about a job, with repeats. It accepts nil.
func Involved(j *job.Job) []string {
	if j == nil {
		return nil
	}
	var nodes []string
	for i := range j.Allocation {
		if !j.Allocation[i].Released {
			nodes = append(nodes, j.Allocation[i].Node)
		}
	}
	for _, process := range Watched(j) {
		nodes = append(nodes, process.Node)
	}
	return nodes
}

// Watched lists the users' processes whose end would change a job.
func Watched(j *job.Job) []job.Process {
	var watched []job.Process
	if j.Owner != nil && stoppable(j) {
		watched = append(watched, *j.Owner)
	}
	for step := range j.OpenSteps() {
		if step.Owner != nil && step.State == job.Running && step.Stop == nil {
			watched = append(watched, *step.Owner)
		}
		if step.Launcher != nil && !step.Launcher.Gone {
			watched = append(watched, step.Launcher.Process)
		}
	}
	return watched
}

// processExited stops the job and the steps that the process owned, and notes its status if it was an mpirun.
func (s *State) processExited(exit ProcessExit) {
	j := s.jobs[exit.Job]
	if j == nil || !slices.Contains(Watched(j), exit.Process) {
		return
	}
	j = copyJob(j)
	cause := &job.Cause{Kind: job.ByOwnerDeath, Node: exit.Process.Node}
	for step := range j.OpenSteps() {
		if step.Owner != nil && *step.Owner == exit.Process {
			stopStep(j, step, cause)
		}
		if step.Launcher != nil && step.Launcher.Process == exit.Process && !step.Launcher.Gone {
			launcherExited(j, step.ID, exit.Exit)
		}
	}
	if j.Owner != nil && *j.Owner == exit.Process && stoppable(j) {
		s.stop(j, cause)
		return
	}
	s.put(j)
}

// launcherExited notes the end of a step's mpirun, whose status becomes the step's. The job must be a copy.
func launcherExited(j *job.Job, id job.StepID, exit *job.Exit) {
	step := copyStep(j, j.Step(id))
	step.Launcher = new(*step.Launcher)
	step.Launcher.Gone = true
	step.Launcher.Exit = exit
	if step.State != job.Running {
		setFinalState(step)
	}
}

// giveUpProcesses takes every watched process of a node to have ended, with an unknown status.
func (s *State) giveUpProcesses(node string) {
	for _, id := range s.Involving(node) {
		for _, process := range Watched(s.jobs[id]) {
			if process.Node == node {
				s.processExited(ProcessExit{Job: id, Process: process})
			}
		}
	}
}
