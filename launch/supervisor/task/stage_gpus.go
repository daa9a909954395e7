package task

import (
	"strconv"
	"strings"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/supervisor/grant"
	"skerry/topology"
)

// describeGPUs sets Slurm's variables that say which GPUs the job and the step have on this node.
func describeGPUs(l *Launch, template *Process) error {
	if gpus := l.JobGrant.GPUs; len(gpus) > 0 {
		template.Env.Set("SLURM_JOB_GPUS", grant.CommaList(gpus))
	}
	if gpus := l.StepGrant.GPUs; len(gpus) > 0 {
		template.Env.Set("SLURM_GPUS_ON_NODE", strconv.Itoa(len(gpus)))
		if share := l.Job.Request.Shape().GPUShare(); share > 0 {
			template.Env.Set("SLURM_SHARDS_ON_NODE", strconv.FormatInt(topology.ShardsFor(share), 10))
		}
		if !l.isScript() {
			template.Env.Set("SLURM_STEP_GPUS", grant.CommaList(gpus))
		}
	}
	return nil
}

// bindGPUs tells the vendor's library which of the step's GPUs a task should use. Only variables say so: the cgroup
// must let a step's tasks reach each other's GPUs, or NCCL fails.
func bindGPUs(l *Launch, p *Process) error {
	gpus := l.StepGrant.GPUs
	if !l.isScript() && len(gpus) > 0 {
		gpus = gpuBind(l).Pick(gpus, p.Local)
	}
	p.Env.SetPairs(l.StepGrant.GPUVariables(gpus, l.Group.Has(cgroup.Devices)))
	return nil
}

// gpuBind is what --gpu-bind says or, without it, what the counts of GPUs imply.
func gpuBind(l *Launch) job.GPUBind {
	// srun passes the option in a variable, and Program.Env has a NUL between one variable and the next.
	_, rest, _ := strings.Cut("\x00"+string(l.Program.Env), "\x00"+job.GPUBindVariable+"=")
	text, _, _ := strings.Cut(rest, "\x00")
	if bind, _ := job.ParseGPUBind(text); bind != nil { // srun has refused a bad one.
		return *bind
	}
	return job.GPUBind{PerTask: l.Step.GPUsPerTask, Sharing: l.Job.Request.Shape().TasksPerGPU}
}
