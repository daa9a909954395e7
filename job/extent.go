package job

// StepExtent returns the nodes of a step and the total of its resources, as listings and accounting show them.
//
// An mpirun uses its step only to start one helper on each node, and the helpers start the ranks. For such a step the
// result describes the user's program instead: it counts every rank, and includes the node on which mpirun starts
// ranks by itself.
func (j *Job) StepExtent(s *Step) (nodes []string, total Amount) {
	jobTasks := 0 // This counts the tasks that the job has on the step's nodes.
	for i := range j.Allocation {
		jobAlloc := &j.Allocation[i]
		stepAlloc := s.On(jobAlloc.Node)
		if stepAlloc == nil && !j.mpirunHasRanksOn(s, i) {
			continue
		}
		// Where the step has no bounds of its own, it may use all that the job has.
		cpus := jobAlloc.CPUs
		gpus := jobAlloc.GPUs
		memory := jobAlloc.Memory
		if stepAlloc != nil {
			cpus = stepAlloc.CPUs
			gpus = stepAlloc.GPUs
			if stepAlloc.Memory > 0 {
				memory = stepAlloc.Memory
			}
			total.Tasks += len(stepAlloc.Ranks)
		}
		nodes = append(nodes, jobAlloc.Node)
		total.CPUs += len(cpus)
		if share := jobAlloc.GPUShare(); share != nil && len(gpus) > 0 {
			total.Others = total.Others.Plus(Quantity{GPU, share.GPUParts()}, Quantity{GPUMemory, share.Amount})
		} else {
			total.GPUs += len(gpus)
		}
		total.Memory += memory
		jobTasks += jobAlloc.Tasks
	}
	total.Nodes = len(nodes)

	if s.Launcher != nil {
		total.Tasks = s.Launcher.Ranks
		if total.Tasks <= 0 { // mpirun was given no count, so it took the job's.
			total.Tasks = max(jobTasks, total.Nodes)
		}
	}
	return nodes, total
}

// mpirunHasRanksOn reports whether the step has an mpirun that starts ranks by itself on the job's i-th node.
func (j *Job) mpirunHasRanksOn(s *Step, i int) bool {
	if s.Launcher == nil || !s.Launcher.Local {
		return false
	}
	if host := s.Launcher.Process.Node; host != "" {
		return j.Allocation[i].Node == host
	}
	return i == 0 // An mpirun whose node is not known is taken to run where the batch script does.
}
