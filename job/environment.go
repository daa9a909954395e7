package job

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"skerry/topology"
)

// Environment lists the job-level SLURM_* variables of a job that has its
// allocation, as salloc exports them. What was not asked for stays unset.
func (j *Job) Environment(cluster string) []string {
	env := make([]string, 0, 48)
	text := func(value string, names ...string) {
		for _, name := range names {
			if value != "" {
				env = append(env, "SLURM_"+name+"="+value)
			}
		}
	}
	number := func(value int64, names ...string) { text(strconv.FormatInt(value, 10), names...) }
	given := func(value int, name string) {
		if value > 0 {
			number(int64(value), name)
		}
	}
	gpus := func(count int, name string) {
		if kind := j.Request.Shape.GPUType; count > 0 && kind != "" {
			text(kind+":"+strconv.Itoa(count), name)
		} else {
			given(count, name)
		}
	}

	r := &j.Request
	shape := &j.Request.Shape
	number(int64(j.ID), "JOB_ID", "JOBID")
	text(r.Name, "JOB_NAME")
	text(cluster, "CLUSTER_NAME")
	text(j.Partition, "JOB_PARTITION")
	text(j.User.Name, "JOB_USER")
	number(int64(j.User.UID), "JOB_UID")
	number(int64(j.User.GID), "JOB_GID")
	text(r.Account, "JOB_ACCOUNT")
	text(cmp.Or(r.QOS, DefaultQOS), "JOB_QOS")
	text(r.Dependency.Text(), "JOB_DEPENDENCY")
	text(r.Reservation, "JOB_RESERVATION")
	text(r.SubmitDir, "SUBMIT_DIR")
	text(r.SubmitHost, "SUBMIT_HOST")
	given(j.Restarts(), "RESTART_COUNT")
	if !j.Started.IsZero() {
		number(j.Started.Unix(), "JOB_START_TIME")
		if j.TimeLimit > 0 {
			number(j.Started.Add(j.TimeLimit).Unix(), "JOB_END_TIME")
		}
	}
	if a := j.Array; a != nil {
		number(int64(a.ID), "ARRAY_JOB_ID")
		number(int64(a.Index), "ARRAY_TASK_ID")
		number(int64(a.Count), "ARRAY_TASK_COUNT")
		number(int64(a.Min), "ARRAY_TASK_MIN")
		number(int64(a.Max), "ARRAY_TASK_MAX")
		number(int64(a.Step), "ARRAY_TASK_STEP")
	}

	if r.PBS {
		env = append(env, j.pbsEnvironment()...)
	}

	counted := shape.Tasks > 0 || shape.TasksPerNode > 0 || shape.TasksPerGPU > 0
	// mpirun starts as many ranks as TASKS_PER_NODE says, so a job that asks for CPUs and not for tasks has room for one on each.
	fills := !counted && shape.GPUsPerTask == 0 && (shape.Exclusive == ExclusiveNode || shape.Exclusive == ExclusiveNUMA || shape.MinCPUs+shape.CPUsPerGPU > 0)
	var cpus, tasks []int
	for i := range j.Allocation {
		s := &j.Allocation[i]
		cpus = append(cpus, len(s.CPUs)-len(s.Idle))
		tasks = append(tasks, s.Tasks)
		if fills {
			tasks[i] = max(s.Tasks, cpus[i]/max(1, shape.CPUsPerTask))
		}
	}
	text(topology.Compress(j.Allocation.Nodes()), "JOB_NODELIST", "NODELIST")
	number(int64(len(j.Allocation)), "JOB_NUM_NODES", "NNODES")
	text(RunLength(cpus), "JOB_CPUS_PER_NODE")
	text(RunLength(tasks), "TASKS_PER_NODE")
	if counted {
		number(int64(j.Allocation.Total().Tasks), "NTASKS", "NPROCS")
	}
	given(shape.TasksPerNode, "NTASKS_PER_NODE")
	given(shape.TasksPerCore, "NTASKS_PER_CORE")
	given(shape.TasksPerSock, "NTASKS_PER_SOCKET")
	given(shape.TasksPerGPU, "NTASKS_PER_GPU")
	given(shape.CPUsPerTask, "CPUS_PER_TASK")
	given(shape.CPUsPerGPU, "CPUS_PER_GPU")
	given(shape.ThreadsPerCore, "THREADS_PER_CORE")
	gpus(shape.GPUs, "GPUS")
	gpus(shape.GPUsPerNode, "GPUS_PER_NODE")
	gpus(shape.GPUsPerTask, "GPUS_PER_TASK")
	text(string(shape.Layout.Kind), "DISTRIBUTION")
	given(shape.Layout.Plane, "DIST_PLANESIZE")
	if shape.Overcommit {
		text("1", "OVERCOMMIT")
	}

	switch {
	case shape.MemPerNode > 0:
		number(shape.MemPerNode.MiB(), "MEM_PER_NODE")
	case shape.MemPerCPU > 0:
		number(shape.MemPerCPU.MiB(), "MEM_PER_CPU")
	case shape.MemPerGPU > 0:
		number(shape.MemPerGPU.MiB(), "MEM_PER_GPU")
	case len(j.Allocation) > 0:
		// Nodes may differ, so give the figure that holds on all of them.
		perNode := topology.PiB
		perCPU := topology.PiB
		for i := range j.Allocation {
			memory := j.Allocation[i].Memory
			perNode, perCPU = min(perNode, memory), min(perCPU, memory/Bytes(max(1, cpus[i])))
		}
		if shape.AllMemory {
			number(int64(perNode/topology.MiB), "MEM_PER_NODE")
		} else {
			number(int64(perCPU/topology.MiB), "MEM_PER_CPU")
		}
	}
	return env
}

// pbsEnvironment leaves out PBS_NODEFILE and PBS_ENVIRONMENT, which would make MPI launchers look for a PBS.
func (j *Job) pbsEnvironment() []string {
	r := &j.Request
	env := []string{"PBS_JOBID=" + strconv.FormatInt(int64(j.ID), 10), "PBS_JOBNAME=" + r.Name, "PBS_O_WORKDIR=" + r.SubmitDir, "PBS_O_HOST=" + r.SubmitHost, "PBS_QUEUE=" + j.Partition}
	if j.Array != nil {
		index := strconv.Itoa(j.Array.Index)
		env = append(env, "PBS_ARRAYID="+index, "PBS_ARRAY_INDEX="+index)
	}
	return env
}

// DescribesJob reports whether an environment entry, or its name, tells of one
// job, step or task. A job submitted from inside another must not inherit those.
func DescribesJob(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	name, ours := strings.CutPrefix(name, "SLURM_")
	if !ours {
		return name == "SLURMD_NODENAME"
	}
	switch name {
	case "JOBID", "CLUSTER_NAME", "RESTART_COUNT", "NODELIST", "NNODES", "TASKS_PER_NODE", "NPROCS", "THREADS_PER_CORE",
		"DISTRIBUTION", "DIST_PLANESIZE", "OVERCOMMIT", "PROCID", "LOCALID", "NODEID", "GTIDS", "TMPDIR", "TASK_PID":
		return true
	}
	return slices.ContainsFunc([]string{"JOB_", "STEP", "ARRAY_", "SUBMIT_", "NTASKS", "CPUS_", "GPUS", "MEM_PER_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// RunLength writes a count for each node as Slurm does: "2,5(x2)".
func RunLength(counts []int) string {
	var parts []string
	for len(counts) > 0 {
		n := 1
		for n < len(counts) && counts[n] == counts[0] {
			n++
		}
		part := strconv.Itoa(counts[0])
		if n > 1 {
			part += "(x" + strconv.Itoa(n) + ")"
		}
		parts = append(parts, part)
		counts = counts[n:]
	}
	return strings.Join(parts, ",")
}
