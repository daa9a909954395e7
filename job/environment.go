package job

// This file has the SLURM_* variables that describe a whole job. salloc exports them, and the supervisor adds those
// of a step and of a task.

import (
	"cmp"
	"strconv"
	"strings"

	"skerry/topology"
)

// Environment lists the variables of a job that has its allocation, as NAME=VALUE. As in Slurm, the variable of an
// option that was not given stays unset.
func (j *Job) Environment(cluster string) []string {
	env := &environment{entries: make([]string, 0, 48)} // That is enough for most jobs.
	env.addIdentity(j, cluster)
	env.addTimes(j)
	if j.Array != nil {
		env.addArray(j.Array)
	}
	if j.Request.PBS {
		env.addPBS(j, cluster)
	}
	env.addAllocation(j)
	env.addShape(j.Request.Shape())
	env.addMemory(j)
	return env.entries
}

// Variables lists those that repeat the shape's options, other than the options for memory, as NAME=VALUE.
func (s *Shape) Variables() []string {
	var env environment
	env.addShape(s)
	return env.entries
}

// environment collects variables. Its set methods put SLURM_ before the name.
type environment struct {
	entries []string
}

// setText leaves the variable unset if the value is empty.
func (e *environment) setText(name, value string) {
	if value != "" {
		e.entries = append(e.entries, "SLURM_"+name+"="+value)
	}
}

func (e *environment) setNumber(name string, value int64) {
	e.setText(name, strconv.FormatInt(value, 10))
}

// setIfGiven leaves the variable unset if the count is zero, which in a Shape means that it was not given.
func (e *environment) setIfGiven(name string, count int) {
	if count > 0 {
		e.setNumber(name, int64(count))
	}
}

// setGPUs is setIfGiven for a count of GPUs, which follows their type if one was asked for: "a100:2".
func (e *environment) setGPUs(name, gpuType string, count int) {
	if count > 0 && gpuType != "" {
		e.setText(name, gpuType+":"+strconv.Itoa(count))
		return
	}
	e.setIfGiven(name, count)
}

func (e *environment) addIdentity(j *Job, cluster string) {
	request := &j.Request
	e.setNumber("JOB_ID", int64(j.ID))
	e.setNumber("JOBID", int64(j.ID))
	e.setText("JOB_NAME", request.Name)
	e.setText("CLUSTER_NAME", cluster)
	e.setText("JOB_PARTITION", j.Partition)
	e.setText("JOB_USER", j.User.Name)
	e.setNumber("JOB_UID", int64(j.User.UID))
	e.setNumber("JOB_GID", int64(j.User.GID))
	e.setText("JOB_GROUP", j.User.Group)
	e.setText("JOB_ACCOUNT", request.Account)
	e.setText("JOB_QOS", cmp.Or(request.QOS, DefaultQOS))
	e.setText("JOB_DEPENDENCY", request.Dependency.Text())
	e.setText("JOB_LICENSES", request.Shape().Resources.Licenses())
	e.setText("JOB_RESERVATION", request.Reservation)
	e.setText("SUBMIT_DIR", request.SubmitDir)
	e.setText("SUBMIT_HOST", request.SubmitHost)
	e.setIfGiven("RESTART_COUNT", j.Restarts())
}

func (e *environment) addTimes(j *Job) {
	if j.Started.IsZero() {
		return
	}
	e.setNumber("JOB_START_TIME", j.Started.Unix())
	if j.TimeLimit > 0 {
		e.setNumber("JOB_END_TIME", j.Started.Add(j.TimeLimit).Unix())
	}
}

func (e *environment) addArray(array *Array) {
	e.setNumber("ARRAY_JOB_ID", int64(array.ID))
	e.setNumber("ARRAY_TASK_ID", int64(array.Index))
	e.setNumber("ARRAY_TASK_COUNT", int64(array.Count))
	e.setNumber("ARRAY_TASK_MIN", int64(array.Min))
	e.setNumber("ARRAY_TASK_MAX", int64(array.Max))
	e.setNumber("ARRAY_TASK_STEP", int64(array.Step))
}

// addAllocation describes the nodes, CPUs and tasks that the job got.
func (e *environment) addAllocation(j *Job) {
	shape := j.Request.Shape()
	var cpusByNode, tasksByNode []int
	for i := range j.Allocation {
		alloc := &j.Allocation[i]
		cpusByNode = append(cpusByNode, cpusForTasks(alloc))
		tasksByNode = append(tasksByNode, taskSlots(shape, alloc))
	}
	nodeList := topology.Compress(j.Allocation.Nodes())
	e.setText("JOB_NODELIST", nodeList)
	e.setText("NODELIST", nodeList)
	e.setNumber("JOB_NUM_NODES", int64(len(j.Allocation)))
	e.setNumber("NNODES", int64(len(j.Allocation)))
	e.setText("JOB_CPUS_PER_NODE", RunLength(cpusByNode))
	e.setText("TASKS_PER_NODE", RunLength(tasksByNode))
	if givesTaskCount(shape) {
		tasks := int64(j.Allocation.Total().Tasks)
		e.setNumber("NTASKS", tasks)
		e.setNumber("NPROCS", tasks)
	}
}

// cpusForTasks counts an alloc's CPUs, without those that it has only to keep a core whole.
func cpusForTasks(alloc *NodeAlloc) int {
	return len(alloc.CPUs) - len(alloc.Idle)
}

func givesTaskCount(shape *Shape) bool {
	return shape.Tasks > 0 || shape.TasksPerNode > 0 || shape.TasksPerGPU > 0
}

// asksForCPUs reports whether a job wants CPUs beyond those of its tasks.
func asksForCPUs(shape *Shape) bool {
	exclusive := shape.Exclusive == ExclusiveNode || shape.Exclusive == ExclusiveNUMA
	return exclusive || shape.MinCPUs+shape.CPUsPerGPU > 0
}

// DefaultStepTasks is how many tasks a step without a count of its own starts on one of the job's nodes. As in Slurm,
// if the job has no count either, a -c fills the CPUs that the job asked for. The step's -c is zero if it has none.
func (j *Job) DefaultStepTasks(alloc *NodeAlloc, stepCPUsPerTask int) int {
	shape := j.Request.Shape()
	cpusPerTask := cmp.Or(stepCPUsPerTask, shape.CPUsPerTask)
	if cpusPerTask == 0 || givesTaskCount(shape) || shape.GPUsPerTask != 0 {
		return alloc.Tasks
	}
	cpus := cpusForTasks(alloc)
	if !asksForCPUs(shape) { // The CPUs that come with its GPUs by default make no tasks.
		cpus = min(cpus, alloc.Tasks*shape.CPUsPerTask)
	}
	return max(alloc.Tasks, cpus/cpusPerTask)
}

// taskSlots is a node's figure in SLURM_TASKS_PER_NODE. mpirun starts that many ranks there, so a job that asked for
// CPUs and not for tasks gets as many as its CPUs have room for.
func taskSlots(shape *Shape, alloc *NodeAlloc) int {
	if !asksForCPUs(shape) || givesTaskCount(shape) || shape.GPUsPerTask != 0 {
		return alloc.Tasks
	}
	return max(alloc.Tasks, cpusForTasks(alloc)/max(1, shape.CPUsPerTask))
}

// addShape repeats the options that the job was given, other than those for memory.
func (e *environment) addShape(shape *Shape) {
	e.setIfGiven("NTASKS_PER_NODE", shape.TasksPerNode)
	e.setIfGiven("NTASKS_PER_CORE", shape.TasksPerCore)
	e.setIfGiven("NTASKS_PER_SOCKET", shape.TasksPerSock)
	e.setIfGiven("NTASKS_PER_GPU", shape.TasksPerGPU)
	e.setIfGiven("CPUS_PER_TASK", shape.CPUsPerTask)
	e.setIfGiven("CPUS_PER_GPU", shape.CPUsPerGPU)
	e.setIfGiven("THREADS_PER_CORE", shape.ThreadsPerCore)
	e.setGPUs("GPUS", shape.GPUType, shape.GPUs)
	e.setGPUs("GPUS_PER_NODE", shape.GPUType, shape.GPUsPerNode)
	e.setGPUs("GPUS_PER_TASK", shape.GPUType, shape.GPUsPerTask)
	e.setText("DISTRIBUTION", shape.Layout.Text())
	e.setIfGiven("DIST_PLANESIZE", shape.Layout.Plane)
	if shape.Overcommit {
		e.setText("OVERCOMMIT", "1")
	}
}

// addMemory sets one variable, in MiB: that of the option which was given, or else one that says what the job got.
func (e *environment) addMemory(j *Job) {
	shape := j.Request.Shape()
	switch {
	case shape.MemPerNode > 0:
		e.setNumber("MEM_PER_NODE", shape.MemPerNode.MiB())
	case shape.MemPerCPU > 0:
		e.setNumber("MEM_PER_CPU", shape.MemPerCPU.MiB())
	case shape.MemPerGPU > 0:
		e.setNumber("MEM_PER_GPU", shape.MemPerGPU.MiB())
	case len(j.Allocation) > 0:
		// These figures are rounded down, so that the job really has them.
		perNode, perCPU := leastMemory(j.Allocation)
		if shape.AllMemory {
			e.setNumber("MEM_PER_NODE", int64(perNode/topology.MiB))
		} else if perCPU > 0 { // A partition may give no memory by default.
			e.setNumber("MEM_PER_CPU", int64(perCPU/topology.MiB))
		}
	}
}

// leastMemory returns the amounts that hold on every node of an allocation, whose nodes may differ.
func leastMemory(allocation Allocation) (perNode, perCPU Bytes) {
	perNode = topology.PiB
	perCPU = topology.PiB
	for i := range allocation {
		alloc := &allocation[i]
		perNode = min(perNode, alloc.Memory)
		perCPU = min(perCPU, alloc.Memory/Bytes(max(1, cpusForTasks(alloc))))
	}
	return perNode, perCPU
}

// jobVariablePrefixes are the beginnings, after SLURM_, of whole families of variables that describe a job.
var jobVariablePrefixes = []string{
	"JOB_", "STEP", "ARRAY_", "SUBMIT_", "NTASKS", "CPUS_", "GPUS", "MEM_PER_", "CPU_BIND_", "TOPOLOGY_",
}

// DescribesJob reports whether a variable, given as NAME or NAME=VALUE, describes one job, step or task. A job that
// is submitted from inside another must not inherit those.
func DescribesJob(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	name, isSlurms := strings.CutPrefix(name, "SLURM_")
	if !isSlurms {
		return name == "SLURMD_NODENAME"
	}
	switch name {
	case "JOBID", "CLUSTER_NAME", "RESTART_COUNT", "NODELIST", "NNODES", "TASKS_PER_NODE", "NPROCS",
		"THREADS_PER_CORE", "DISTRIBUTION", "DIST_PLANESIZE", "OVERCOMMIT",
		"PROCID", "LOCALID", "NODEID", "GTIDS", "TMPDIR", "TASK_PID", "SHARDS_ON_NODE":
		return true
	}
	for _, prefix := range jobVariablePrefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// RunLength writes a count for each node as Slurm does, with repeats shortened: 2, 5 and 5 become "2,5(x2)".
func RunLength(counts []int) string {
	var parts []string
	for len(counts) > 0 {
		repeats := 1
		for repeats < len(counts) && counts[repeats] == counts[0] {
			repeats++
		}
		part := strconv.Itoa(counts[0])
		if repeats > 1 {
			part += "(x" + strconv.Itoa(repeats) + ")"
		}
		parts = append(parts, part)
		counts = counts[repeats:]
	}
	return strings.Join(parts, ",")
}
