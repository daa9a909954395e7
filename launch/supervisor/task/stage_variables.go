package task

// This stage sets Slurm's variables that describe the node, the step and the task. Those that describe the job are
// the same on every node, and come from job.Job.Environment.

import (
	"strconv"

	"skerry/job"
	"skerry/launch/spawn"
	"skerry/launch/supervisor/grant"
	"skerry/topology"
)

func setStepVariables(l *Launch, template *Process) error {
	env := &template.Env
	env.SetPairs(l.Job.Environment(l.Cluster))
	env.Set("SLURMD_NODENAME", l.Node)
	env.Set("SLURM_TMPDIR", l.Scratch)
	env.Set("SLURM_CPUS_ON_NODE", strconv.Itoa(l.StepGrant.CPUCount()))
	if l.isScript() {
		env.Set("SLURM_NODEID", "0")
		env.Set("SLURM_GTIDS", "0")
		env.Set("ENVIRONMENT", "BATCH")
		env.Set("HOSTNAME", l.Node)
	} else {
		setLayoutVariables(env, l.Step, l.Node)
	}
	return nil
}

// setLayoutVariables describes a step of srun's. Some of the names are the job's too, and get the step's values.
func setLayoutVariables(env *Environment, step *job.Step, node string) {
	setAll := func(value string, names ...string) {
		for _, name := range names {
			env.Set(name, value)
		}
	}
	tasksPerNode := make([]int, len(step.Allocs))
	for i := range step.Allocs {
		alloc := &step.Allocs[i]
		tasksPerNode[i] = len(alloc.Ranks)
		if alloc.Node == node {
			env.Set("SLURM_NODEID", strconv.Itoa(i))
			env.Set("SLURM_GTIDS", grant.CommaList(alloc.Ranks))
		}
	}
	setAll(step.ID.String(), "SLURM_STEP_ID", "SLURM_STEPID")
	setAll(topology.Compress(step.Nodes()), "SLURM_STEP_NODELIST")
	setAll(strconv.Itoa(len(step.Allocs)), "SLURM_STEP_NUM_NODES", "SLURM_NNODES")
	setAll(strconv.Itoa(step.Tasks()), "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS")
	setAll(job.RunLength(tasksPerNode), "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
	if step.CPUsPerTask > 0 {
		env.Set("SLURM_CPUS_PER_TASK", strconv.Itoa(step.CPUsPerTask))
	}
	if step.Layout.Kind != "" {
		env.Set("SLURM_DISTRIBUTION", string(step.Layout.Kind))
	}
}

func setTaskVariables(_ *Launch, p *Process) error {
	p.Env.Set("SLURM_PROCID", strconv.Itoa(p.Rank))
	p.Env.Set("SLURM_LOCALID", strconv.Itoa(p.Local))
	p.Env.Set("SLURM_TASK_PID", spawn.OwnPID)
	return nil
}
