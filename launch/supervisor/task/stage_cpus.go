package task

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"skerry/job"
)

// cpuBinding is what --cpu-bind comes to on this node.
type cpuBinding struct {
	threads [][]int // It has the threads of each task, by local id.
	verbose bool
}

// planCPUBinding gives the batch script all of the job's threads, and srun's tasks what --cpu-bind says.
func planCPUBinding(l *Launch, template *Process) error {
	if l.isScript() {
		l.binding.threads = [][]int{l.StepGrant.Threads}
		return nil
	}
	bind, err := job.ParseCPUBind(l.Step.Options.CPUBind)
	if err != nil {
		return userErrorf("%v", err)
	}
	threads, err := l.StepGrant.Bind(bind, l.Tasks(), l.Step.CPUsPerTask)
	if err != nil {
		return userErrorf("%v", err)
	}
	l.binding = cpuBinding{threads: threads, verbose: bind.Verbose}
	if text := l.Step.Options.CPUBind; text != "" {
		describeCPUBinding(&template.Env, bind, text)
	}
	return nil
}

// describeCPUBinding sets Slurm's variables, except for $SLURM_CPU_BIND. That one would bind the steps of any job
// that a task submits, to CPUs which that job may not have.
func describeCPUBinding(env *Environment, bind job.CPUBind, text string) {
	kind := cmp.Or(string(bind.To), "none")
	list := ""
	if bind.Form != "" {
		kind = bind.Form + ":"
		list = text[strings.LastIndexAny(text, ":=")+1:]
	}
	verbosity := "quiet"
	if bind.Verbose {
		verbosity = "verbose"
	}
	env.Set("SLURM_CPU_BIND_TYPE", kind)
	env.Set("SLURM_CPU_BIND_LIST", list)
	env.Set("SLURM_CPU_BIND_VERBOSE", verbosity)
}

func bindCPUs(l *Launch, p *Process) error {
	p.Threads = l.binding.threads[p.Local]
	return nil
}

// reportCPUBinding prints Slurm's line for --cpu-bind=verbose.
func reportCPUBinding(l *Launch, p *Process) error {
	if !l.binding.verbose {
		return nil
	}
	mask := new(big.Int)
	for _, thread := range p.Threads {
		mask.SetBit(mask, thread, 1)
	}
	l.Notify(fmt.Sprintf("cpu-bind=MASK - %s, task %2d %2d: mask %#x set", l.Node, p.Rank, p.Local, mask))
	return nil
}
