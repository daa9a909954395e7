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
	if l.Step.Launcher == nil { // The options for mpirun's helpers say nothing of the user's ranks.
		env.SetPairs(l.Program.StepEnv.Entries())
	}
	env.Set("SLURMD_NODENAME", l.Node)
	env.Set("SLURM_TOPOLOGY_ADDR", l.Node)
	env.Set("SLURM_TOPOLOGY_ADDR_PATTERN", "node")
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
	tasksPerNode := make([]int, len(step.Allocs))
	for i := range step.Allocs {
		alloc := &step.Allocs[i]
		tasksPerNode[i] = len(alloc.Ranks)
		if alloc.Node == node {
			env.Set("SLURM_NODEID", strconv.Itoa(i))
			env.Set("SLURM_GTIDS", grant.CommaList(alloc.Ranks))
		}
	}
	env.Set("SLURM_STEP_ID", step.ID.String())
	env.Set("SLURM_STEPID", step.ID.String())
	env.Set("SLURM_STEP_NODELIST", topology.Compress(step.Nodes()))
	setCount := func(value, stepsName string, jobsNames ...string) {
		env.Set(stepsName, value)
		for _, name := range jobsNames {
			if step.Options.PreserveEnv {
				if _, isSet := env.Lookup(name); isSet {
					continue
				}
			}
			env.Set(name, value)
		}
	}
	setCount(strconv.Itoa(len(step.Allocs)), "SLURM_STEP_NUM_NODES", "SLURM_NNODES")
	setCount(strconv.Itoa(step.Tasks()), "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS")
	setCount(job.RunLength(tasksPerNode), "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
	if step.CPUsPerTask > 0 {
		env.Set("SLURM_CPUS_PER_TASK", strconv.Itoa(step.CPUsPerTask))
	}
	if distribution := step.Layout.Text(); distribution != "" {
		env.Set("SLURM_DISTRIBUTION", distribution)
	}
}

func setTaskVariables(_ *Launch, p *Process) error {
	p.Env.Set("SLURM_PROCID", strconv.Itoa(p.Rank))
	p.Env.Set("SLURM_LOCALID", strconv.Itoa(p.Local))
	p.Env.Set("SLURM_TASK_PID", spawn.OwnPID)
	return nil
}
