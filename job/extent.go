package job

// StepExtent is where a step runs and what it holds. For the step of an mpirun
// it describes the user's run, not the helpers: it counts every rank, and takes
// in the node where mpirun starts ranks by itself.
func (j *Job) StepExtent(s *Step) (nodes []string, total Amount) {
	jobTasks := 0
	for i := range j.Allocation {
		held := &j.Allocation[i]
		cpus := held.CPUs
		gpus := held.GPUs
		memory := held.Memory
		if share := s.On(held.Node); share != nil {
			cpus = share.CPUs
			gpus = share.GPUs
			if share.Memory > 0 {
				memory = share.Memory
			}
			total.Tasks += len(share.Ranks)
		} else if !j.launchesLocally(s, i) {
			continue
		}
		nodes = append(nodes, held.Node)
		total.CPUs += len(cpus)
		total.GPUs += len(gpus)
		total.Memory += memory
		jobTasks += held.Tasks
	}
	total.Nodes = len(nodes)
	switch {
	case s.Launcher == nil:
	case s.Launcher.Ranks > 0:
		total.Tasks = s.Launcher.Ranks
	default:
		total.Tasks = max(jobTasks, total.Nodes)
	}
	return nodes, total
}

// launchesLocally reports whether the step's mpirun has ranks of its own on the i-th node of the job.
func (j *Job) launchesLocally(s *Step, i int) bool {
	if s.Launcher == nil || !s.Launcher.Local {
		return false
	}
	if host := s.Launcher.Process.Node; host != "" {
		return j.Allocation[i].Node == host
	}
	return i == 0
}
