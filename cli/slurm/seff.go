package slurm

import (
	"errors"
	"fmt"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
	"skerry/topology"
)

func seffOptions() option.Table[struct{}] {
	return append(standardOptions[struct{}]("-h --help"),
		option.Ignore[struct{}]("-d --debug", "skerry show JOB has the figures behind these."),
		option.Ignore[struct{}]("-v --verbose", "There is nothing more to print."),
	)
}

func seff(c *call) error {
	operands, err := readOptions(c, seffOptions(), &struct{}{})
	if err != nil {
		return err
	}
	ref, err := job.ParseRef(strings.Join(operands, " "))
	if err != nil {
		return fmt.Errorf("name one job: %w", err)
	}
	list, err := api.ReadHistory(c.ctx, c.client, api.HistoryFilter{JobFilter: withoutSteps(api.JobFilter{Refs: []job.Ref{ref}, Steps: true})})
	if err != nil {
		return contactError(err)
	}
	// An array's id is also that of one element.
	for _, j := range list.Jobs {
		if j.ID == ref.ID || len(list.Jobs) == 1 {
			earlier, err := api.EarlierRuns(c.ctx, c.client, []*job.Job{j})
			if err != nil {
				return contactError(err)
			}
			printEfficiency(c, jobRow{Job: j, view: c.viewOf(list)}, earlier)
			if j.Attempt > 0 {
				c.warn("job %s was requeued; its memory is the peak of the %s on record, and its times are of the last",
					j.Label(), job.Counted(len(earlier)+1, "run"))
			}
			return nil
		}
	}
	return errors.New("Job not found; name a single job, or one element of an array as in 42_3")
}

func printEfficiency(c *call, r jobRow, earlier []*job.Job) {
	line := func(format string, args ...any) { fmt.Fprintln(c.out, job.Printable(fmt.Sprintf(format, args...))) }
	line("Job ID: %d", r.ID)
	if r.Array != nil {
		line("Array Job ID: %s", r.label())
	}
	line("Cluster: %s", r.cluster)
	line("User/Group: %s/%s", r.userName(), r.groupName())
	if r.State.Ended() {
		line("State: %s (exit code %d)", r.State, r.Exit.Code)
	} else {
		line("State: %s", recordedState(r.State))
	}
	held := r.amount()
	if held.CPUs == 1 {
		line("Cores: 1")
	} else {
		line("Nodes: %d", held.Nodes)
		line("Cores per node: %d", held.CPUs/max(1, held.Nodes))
	}
	if !r.placed() {
		line("Efficiency not available for jobs in the %s state.", r.State)
		return
	}
	e := usage.EfficiencyOf(r.Job, r.now)
	for _, run := range earlier { // People size --mem by this figure.
		e.MemoryUsed = max(e.MemoryUsed, usage.EfficiencyOf(run, r.now).MemoryUsed)
	}
	each := decimalSize(held.Memory/job.Bytes(held.Nodes)) + "/node"
	if size, perCPU := r.minMemory(); perCPU {
		each = decimalSize(size) + "/core"
	}
	line("CPU Utilized: %s", cpuClock(e.CPUUsed))
	line("CPU Efficiency: %.2f%% of %s core-walltime", 100*e.CPU(), cpuClock(e.CPUHeld))
	line("Job Wall-clock time: %s", clock(e.Elapsed))
	line("Memory Utilized: %s", decimalSize(e.MemoryUsed))
	line("Memory Efficiency: %.2f%% of %s (%s)", 100*e.Memory(), decimalSize(e.MemoryHeld), each)
	if !r.State.Ended() {
		line("WARNING: Efficiency statistics may be misleading for %s jobs.", recordedState(r.State))
	}
}

// decimalSize writes "1.95 GB", counting in powers of 1024.
func decimalSize(b job.Bytes) string {
	unit := topology.MiB
	at := 1
	for b >= unit*1024 && unit < topology.PiB {
		unit = unit * 1024
		at = at + 1
	}
	return fmt.Sprintf("%.2f %cB", float64(b)/float64(unit), sizeLetters[at])
}
