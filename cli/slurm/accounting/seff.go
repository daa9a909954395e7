package accounting

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
	"skerry/topology"
)

// Seff returns the command that compares what one job used with what it was allocated.
func Seff() command.Command {
	return command.Command{
		Name:     "seff",
		Summary:  "say how well a job used its CPUs and memory",
		Operands: "JOB",
		Options:  seffTable,
		Run:      runSeff,
	}
}

func seffTable() option.Table {
	return append(command.HelpOptions("-h --help"),
		option.Ignore("-d --debug", "skerry show JOB has the figures behind these."),
		option.Ignore("-v --verbose", "There is nothing more to print."),
	)
}

func runSeff(inv *command.Invocation) error {
	operands, err := inv.ReadOptions(seffTable())
	if err != nil {
		return err
	}
	ref, err := job.ParseRef(strings.Join(operands, " "))
	if err != nil {
		return fmt.Errorf("name one job: %w", err)
	}
	list, err := loadCandidates(inv, ref)
	if err != nil {
		return query.ContactError(err)
	}
	// An array's id brings all of its elements, and is also the id of one of them.
	at := slices.IndexFunc(list.Jobs, func(j *job.Job) bool { return j.ID == ref.ID || len(list.Jobs) == 1 })
	if at < 0 {
		return errors.New("Job not found; name a single job, or one element of an array as in 42_3")
	}
	j := list.Jobs[at]
	earlierRuns, err := api.EarlierRuns(inv.Ctx, inv.Client, []*job.Job{j})
	if err != nil {
		return query.ContactError(err)
	}
	row := query.JobFormatter(inv, list).Row(j)
	for _, line := range slices.Concat(identityLines(row), efficiencyLines(row, earlierRuns)) {
		fmt.Fprintln(inv.Stdout, job.Printable(line))
	}
	if j.Attempt > 0 {
		inv.Warnf("job %s was requeued; its memory is the peak of the %s on record, and its times are of the last",
			j.Label(), job.Counted(len(earlierRuns)+1, "run"))
	}
	return nil
}

// loadCandidates reads the runs that a reference names. Of an array, which may be huge, it keeps the element that has
// the array's id, and only enough others to show that there are several.
func loadCandidates(inv *command.Invocation, ref job.Ref) (api.JobList, error) {
	var list api.JobList
	kept := map[job.Run]*job.Job{}
	filter := api.HistoryFilter{JobFilter: query.WholeJobs(api.JobFilter{Refs: []job.Ref{ref}, Steps: true})}
	err := api.EachHistoryPage(inv.Ctx, inv.Client, filter, func(page api.JobList) {
		list = page
		for _, j := range page.Jobs {
			if j.ID == ref.ID || len(kept) < 2 {
				kept[j.Run()] = j
			}
		}
	})
	list.Jobs = inOrderOfRuns(kept)
	return list, err
}

// identityLines is the first half of seff's output, which says whose job it is, its state and its size.
func identityLines(r jobRow) []string {
	lines := []string{"Job ID: " + format.Int(r.ID)}
	if r.Array != nil {
		lines = append(lines, "Array Job ID: "+r.DisplayID())
	}
	state := string(accountedState(r.State))
	if r.State.Ended() {
		state = fmt.Sprintf("%s (exit code %d)", r.State, r.Exit.Code)
	}
	lines = append(lines,
		"Cluster: "+r.Cluster,
		"User/Group: "+r.UserName()+"/"+r.GroupName(),
		"State: "+state,
	)
	amount := r.Amount()
	if amount.CPUs == 1 {
		return append(lines, "Cores: 1")
	}
	return append(lines,
		"Nodes: "+format.Int(amount.Nodes),
		"Cores per node: "+format.Int(amount.CPUs/max(1, amount.Nodes)),
	)
}

// efficiencyLines is the second half of seff's output.
func efficiencyLines(r jobRow, earlierRuns []*job.Job) []string {
	if !r.HasAllocation() {
		return []string{fmt.Sprintf("Efficiency not available for jobs in the %s state.", r.State)}
	}
	efficiency := usage.EfficiencyOf(r.Job, r.Now)
	for _, run := range earlierRuns { // People choose --mem by this figure, so it must cover every run.
		efficiency.MemoryUsed = max(efficiency.MemoryUsed, usage.EfficiencyOf(run, r.Now).MemoryUsed)
	}
	lines := []string{
		"CPU Utilized: " + format.CPUClock(efficiency.CPUUsed),
		fmt.Sprintf("CPU Efficiency: %.2f%% of %s core-walltime",
			100*efficiency.CPU(), format.CPUClock(efficiency.CPUAllocated)),
		"Job Wall-clock time: " + format.Clock(efficiency.Elapsed),
		"Memory Utilized: " + seffSize(efficiency.MemoryUsed),
		fmt.Sprintf("Memory Efficiency: %.2f%% of %s (%s)",
			100*efficiency.Memory(), seffSize(efficiency.MemoryAllocated), memoryPerCoreOrNode(r)),
	}
	if !r.State.Ended() {
		const warning = "WARNING: Efficiency statistics may be misleading for %s jobs."
		lines = append(lines, fmt.Sprintf(warning, accountedState(r.State)))
	}
	return lines
}

// memoryPerCoreOrNode gives the job's memory in the way that it was asked for.
func memoryPerCoreOrNode(r jobRow) string {
	if size, perCPU := r.MinMemory(); perCPU {
		return seffSize(size) + "/core"
	}
	amount := r.Amount()
	return seffSize(amount.Memory/job.Bytes(amount.Nodes)) + "/node"
}

// seffSize writes "1.95 GB". Like Slurm's seff, it counts in powers of 1024, and starts at MB.
func seffSize(size job.Bytes) string {
	unit := topology.MiB
	for size >= unit*1024 && unit < topology.PiB {
		unit *= 1024
	}
	return fmt.Sprintf("%.2f %sB", float64(size)/float64(unit), format.SizeLetter(unit))
}
