package task

import (
	"fmt"
	"math/big"

	"skerry/job"
)

// cpuBinding is what --cpu-bind comes to on this node.
type cpuBinding struct {
	threads [][]int // It has the threads of each task, by local id.
	verbose bool
}

// planCPUBinding gives the batch script all of the job's threads, and srun's tasks what --cpu-bind says.
func planCPUBinding(l *Launch, _ *Process) error {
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
	return nil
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
