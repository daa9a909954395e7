package queue

// This file is PBS's qstat: its options, and which jobs it lists. It follows PBS Pro where Torque differs.

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// Qstat returns the command that lists jobs and partitions as PBS does.
func Qstat() command.Command {
	return command.Command{
		Name:     "qstat",
		Summary:  "list jobs or partitions, as in PBS",
		Operands: "[JOB | PARTITION]...",
		Details: func() string {
			return "States: Q waits, H is held or has a dependency, W waits for its time, R runs, S is suspended, " +
				"E is ending,\nF has ended, and B is an array that has begun. Time Use is the time for which a job " +
				"has run.\nThe exit status is 35 if a named job has ended, and 153 if it is unknown.\n"
		},
		Options: func() option.Table { return new(qstatOptions).table() },
		Run:     runQstat,
	}
}

// qstatOptions is all that qstat's options can say.
type qstatOptions struct {
	filter api.JobFilter

	alternative bool
	full        bool
	withNodes   bool
	wide        bool
	elements    bool
	withEnded   bool
	queues      bool
	server      bool
}

func (o *qstatOptions) table() option.Table {
	only := func(states ...job.State) option.Setter {
		return func(string) error {
			o.filter.States = append(o.filter.States, states...)
			return nil
		}
	}
	ended := slices.DeleteFunc(format.JobStates(), func(state job.State) bool { return !state.Ended() })
	return append(command.PBSHelpOptions(),
		option.Flag("-a", &o.alternative, "Add each job's size and time limit."),
		option.Flag("-f", &o.full, "Print all that is known of each job."),
		option.Flag("-n", &o.withNodes, "As -a, with each job's nodes."),
		option.Flag("-w", &o.wide, "Make the columns wider."),
		option.Flag("-t", &o.elements, "Give each element of an array its own line."),
		option.Func("-u=USERS", parse.UsersInto(&o.filter), "As -a, with only these users' jobs."),
		option.Func("-r", only(job.Running, job.Suspended, job.Completing), "As -a, with only running jobs."),
		option.Func("-i", only(job.Pending), "As -a, with only waiting jobs."),
		option.Func("-H", only(ended...), "As -a, with only ended jobs."),
		option.Flag("-x", &o.withEnded, "List the jobs that ended lately too, and any job that is named."),
		option.Flag("-Q", &o.queues, "List the partitions instead."),
		option.Flag("-q", &o.queues, "The same as -Q."),
		option.Flag("-B", &o.server, "Print the cluster's name and its counts of jobs instead."),
		option.Flag("-s", &o.alternative, "The same as -a. With -f, a job's comment says why it waits."),
		option.Ignore("-1", "No line is wrapped."),
		option.Ignore("-e", "Every partition runs jobs."),
		option.Refuse("-F=FORMAT", "use squeue --json or sacct --json"),
	)
}

func runQstat(inv *command.Invocation) error {
	var o qstatOptions
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return err
	}
	filter := &o.filter
	o.alternative = o.alternative || o.withNodes || len(filter.States)+len(filter.Users)+len(filter.UIDs) > 0
	o.withEnded = o.withEnded || slices.ContainsFunc(filter.States, job.State.Ended)
	if err := o.readOperands(operands); err != nil {
		return err
	}
	if o.server {
		return printPBSServer(inv)
	}
	if o.queues {
		return printPBSQueues(inv, filter.Partitions)
	}
	list, status, err := o.findJobs(inv)
	if err != nil {
		return err
	}
	if len(list.Jobs) == 0 && len(filter.Partitions) > 0 {
		if _, err := findPBSQueues(inv, filter.Partitions); err != nil {
			return err
		}
	}
	if len(list.Jobs) > 0 && o.alternative && !o.full {
		// PBS's header has five lines here, which scripts cut off by their number.
		fmt.Fprintf(inv.Stdout, "\n%s:\n\n", list.Cluster)
	}
	o.printJobs(inv.Stdout, o.rows(list.Jobs, query.JobFormatter(inv, list)))
	return status
}

// readOperands takes a word that starts with a digit for a job, and any other for a partition.
func (o *qstatOptions) readOperands(operands []string) error {
	for _, operand := range operands {
		if o.queues || operand != "" && !parse.StartsWithAny(operand, "0123456789") {
			if partition, _, _ := strings.Cut(operand, "@"); partition != "" {
				o.filter.Partitions = append(o.filter.Partitions, partition)
			}
			continue
		}
		ref, err := parse.PBSRef(operand)
		if err != nil {
			return err
		}
		o.filter.Refs = append(o.filter.Refs, ref)
	}
	return nil
}

// findJobs also tells of each named job that it does not list, and returns the exit status for that, or nil.
func (o *qstatOptions) findJobs(inv *command.Invocation) (list api.JobList, status, err error) {
	filter := o.filter
	filter.Brief = !o.full
	if len(filter.Refs) == 0 {
		list, err = query.Jobs(inv, filter)
	} else {
		list, err = api.ReadHistory(inv.Ctx, inv.Client, api.HistoryFilter{JobFilter: filter})
	}
	if err != nil {
		return list, nil, err
	}
	hasEnded := func(j *job.Job) bool { return j.State.Ended() }
	for _, ref := range filter.Refs {
		selection := query.NewSelection([]job.Ref{ref})
		isNamed := selection.HasWholeJob
		isUnfinished := func(j *job.Job) bool { return isNamed(j) && !hasEnded(j) }
		switch {
		case !slices.ContainsFunc(list.Jobs, isNamed):
			inv.Logf("Unknown Job Id %s", ref)
			status = query.PBSUnknownJob
		case !o.withEnded && !slices.ContainsFunc(list.Jobs, isUnfinished):
			inv.Logf("%s Job has finished; -x lists it", ref)
			status = cmp.Or(status, error(query.PBSFinishedJob))
		}
	}
	if !o.withEnded {
		list.Jobs = slices.DeleteFunc(list.Jobs, hasEnded)
	}
	return list, status, nil
}

// pbsRow is a job, an element, or a whole array.
type pbsRow struct {
	format.JobRow
	id    string
	state string
}

// rows yields one row for each array, unless its elements are asked for.
func (o *qstatOptions) rows(jobs []*job.Job, formatter *format.Formatter) iter.Seq[pbsRow] {
	namesElements := slices.ContainsFunc(o.filter.Refs, func(ref job.Ref) bool { return ref.Indexes != nil })
	if o.elements || namesElements {
		return elementRows(jobs, formatter)
	}
	var rows []pbsRow
	arrays := map[job.ID]int{} // It has the index of each array's row.
	for _, j := range jobs {
		row := pbsRow{JobRow: formatter.Row(j), id: format.Int(j.ID), state: pbsState(j)}
		if j.Array == nil {
			rows = append(rows, row)
			continue
		}
		index, isListed := arrays[j.Array.ID]
		if !isListed {
			index = len(rows)
			arrays[j.Array.ID] = index
			row.id = format.Int(j.Array.ID) + "[]"
			rows = append(rows, row)
		}
		isUnderWay := j.State != job.Pending && !j.State.Ended()
		if isUnderWay || rows[index].state != row.state {
			rows[index].state = "B"
		}
	}
	slices.SortStableFunc(rows, func(a, b pbsRow) int { return cmp.Compare(a.ArrayID(), b.ArrayID()) })
	return slices.Values(rows)
}

func elementRows(jobs []*job.Job, formatter *format.Formatter) iter.Seq[pbsRow] {
	records := make([]format.JobRow, len(jobs))
	for i, j := range jobs {
		records[i] = formatter.Row(j)
	}
	return func(yield func(pbsRow) bool) {
		for element := range format.SortedElements(records, orderByID()) {
			row := pbsRow{JobRow: element, id: format.Int(element.ID), state: pbsState(element.Job)}
			if element.Array != nil {
				row.id = format.Int(element.Array.ID) + "[" + format.Int(element.Array.Index) + "]"
			}
			if !yield(row) {
				return
			}
		}
	}
}

func orderByID() column.Order[format.JobRow] {
	order, _ := jobFields().ParseOrder("i") // That is one of squeue's own letters.
	return order
}
