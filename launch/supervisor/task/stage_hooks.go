package task

// This stage carries out --task-prolog and --task-epilog.

import (
	"slices"

	"skerry/job"
	"skerry/launch/cgroup"
)

// runTaskProlog has the task start as skerry's own binary, which runs the prolog and then becomes the user's program.
// So the prolog has the task's ids, limits and variables, and the task keeps the process id that it started with.
func runTaskProlog(l *Launch, p *Process) error {
	if l.Program.TaskProlog != "" && !l.isScript() {
		p.Argv = slices.Concat([]string{job.OwnBinary, job.TaskPrologRunner, l.Program.TaskProlog}, p.Argv)
	}
	return nil
}

func planTaskEpilog(l *Launch, p *Process) error {
	if l.Program.TaskEpilog == "" || l.isScript() {
		return nil
	}
	epilog := p.clone()
	epilog.Argv = []string{l.Program.TaskEpilog}
	epilog.Env.Set("SLURM_SCRIPT_CONTEXT", "epilog_task")
	epilog.Terminal = false
	epilog.Cgroup = cgroup.JoinFDs{}
	p.Epilog = epilog
	return findProgram(l, epilog)
}
