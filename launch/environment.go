package launch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/spawn"
	"skerry/topology"
)

const standardPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// environment is NAME=VALUE entries.
type environment []string

// with returns a copy that has these entries too. Of those with one name, the last stands.
func (e environment) with(entries []string) environment {
	last := make(map[string]int, len(entries))
	for i, entry := range entries {
		last[nameOf(entry)] = i
	}
	merged := make(environment, 0, len(e)+len(entries))
	for _, entry := range e {
		if _, replaced := last[nameOf(entry)]; !replaced {
			merged = append(merged, entry)
		}
	}
	for i, entry := range entries {
		if last[nameOf(entry)] == i {
			merged = append(merged, entry)
		}
	}
	return merged
}

// value is empty for a variable that is not set.
func (e environment) value(name string) string {
	for _, entry := range slices.Backward(e) {
		if nameOf(entry) == name {
			return strings.TrimPrefix(entry[len(name):], "=")
		}
	}
	return ""
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// stale reports whether a variable is left over from the job or MPI launch that the submitter was in.
// Such variables would send an MPI library to a server that is not this step's.
func stale(name string, task bool) bool {
	switch name {
	case "PMIX_NAMESPACE", "PMIX_RANK", "PMIX_ID", "PMIX_HOSTNAME", "PMIX_GDS_MODULE", "PMIX_SECURITY_MODE",
		"PMIX_BFROP_BUFFER_TYPE", "PMIX_VERSION", "PMIX_SYSTEM_TMPDIR":
		return true
	case "SLURM_MPI_TYPE", "I_MPI_PMI_LIBRARY": // Old scripts set these, and they pick a protocol that is not served.
		return task
	}
	return job.DescribesJob(name) ||
		strings.HasPrefix(name, "PMI_") || strings.HasPrefix(name, "PMIX_SERVER_") || strings.HasPrefix(name, "PMIX_DSTORE_")
}

// environment is what all of the step's tasks on this node share.
func (s *step) environment() environment {
	r := s.run
	j := s.run.job
	spec := s.spec
	env := environment(slices.DeleteFunc(s.program.Env.Entries(), func(entry string) bool {
		name := nameOf(entry)
		return stale(name, spec.ID >= 0) || len(s.grant.machine) > 0 && (name == "CUDA_VISIBLE_DEVICES" || name == "ROCR_VISIBLE_DEVICES")
	}))
	if u := j.User; s.program.LoginEnv {
		env = environment{
			"HOME=" + cmp.Or(u.Home, "/"), "USER=" + u.Name, "LOGNAME=" + u.Name, "SHELL=" + cmp.Or(u.Shell, "/bin/sh"), "PATH=" + standardPath,
		}.with(env)
	}
	ours := append(j.Environment(r.cluster), r.nodeEnv...)
	set := func(value string, names ...string) {
		for _, name := range names {
			ours = append(ours, name+"="+value)
		}
	}
	set(s.workDir(), "PWD")
	set(r.node, "SLURMD_NODENAME")
	set(r.Scratch, "SLURM_TMPDIR")
	set(strconv.Itoa(len(s.grant.booked)), "SLURM_CPUS_ON_NODE")
	if len(r.grant.gpus) > 0 {
		set(joinNumbers(r.grant.gpus), "SLURM_JOB_GPUS")
	}
	if len(s.grant.gpus) > 0 {
		set(strconv.Itoa(len(s.grant.gpus)), "SLURM_GPUS_ON_NODE")
	}
	if spec.ID == job.BatchStep {
		set("0", "SLURM_NODEID", "SLURM_GTIDS")
		set("BATCH", "ENVIRONMENT")
		set(r.node, "HOSTNAME")
		return env.with(ours)
	}

	counts := make([]int, len(spec.Allocs))
	for i := range spec.Allocs {
		counts[i] = len(spec.Allocs[i].Ranks)
		if spec.Allocs[i].Node == r.node {
			set(strconv.Itoa(i), "SLURM_NODEID")
			set(joinNumbers(spec.Allocs[i].Ranks), "SLURM_GTIDS")
		}
	}
	set(spec.ID.String(), "SLURM_STEP_ID", "SLURM_STEPID")
	set(topology.Compress(spec.Nodes()), "SLURM_STEP_NODELIST")
	set(strconv.Itoa(len(counts)), "SLURM_STEP_NUM_NODES", "SLURM_NNODES")
	set(strconv.Itoa(spec.Tasks()), "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS")
	set(job.RunLength(counts), "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
	if spec.CPUsPerTask > 0 {
		set(strconv.Itoa(spec.CPUsPerTask), "SLURM_CPUS_PER_TASK")
	}
	if spec.Layout.Kind != "" {
		set(string(spec.Layout.Kind), "SLURM_DISTRIBUTION")
	}
	if len(s.grant.gpus) > 0 {
		set(joinNumbers(s.grant.gpus), "SLURM_STEP_GPUS")
	}
	return env.with(ours)
}

// taskVariables is what sets one task apart. Its GPUs are only named here: the
// filter must let a step's tasks reach each other's, or NCCL fails.
func (s *step) taskVariables(local, rank int) []string {
	gpus := s.grant.gpus
	if s.spec.ID >= 0 && len(gpus) > 0 {
		gpus = s.gpuBind().Pick(gpus, local)
	}
	return append(s.grant.gpuVariables(gpus, s.group.Can(cgroup.Devices)),
		"SLURM_PROCID="+strconv.Itoa(rank), "SLURM_LOCALID="+strconv.Itoa(local), "SLURM_TASK_PID="+spawn.OwnPID)
}

// gpuBind is what --gpu-bind says or, without it, what the counts of GPUs imply.
func (s *step) gpuBind() job.GPUBind {
	_, rest, _ := strings.Cut("\x00"+string(s.program.Env), "\x00"+job.GPUBindVariable+"=")
	text, _, _ := strings.Cut(rest, "\x00")
	if bind, _ := job.ParseGPUBind(text); bind != nil { // srun has refused a bad one.
		return *bind
	}
	return job.GPUBind{PerTask: s.spec.GPUsPerTask, Sharing: s.run.job.Request.Shape.TasksPerGPU}
}
