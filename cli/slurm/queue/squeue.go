package queue

import (
	"errors"
	"fmt"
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

// Squeue returns the command that lists the jobs in the queue, or their steps.
func Squeue() command.Command {
	return command.Command{
		Name:    "squeue",
		Summary: "list waiting and running jobs",
		Details: squeueDetails,
		Options: func() option.Table { return new(squeueOptions).table() },
		Run:     runSqueue,
	}
}

func squeueDetails() string {
	return command.HelpFields("Fields of jobs", jobFields()) + command.HelpFields("Fields of steps", stepFields())
}

// squeueOptions is all that squeue's options can say.
type squeueOptions struct {
	listingOptions
	filter api.JobFilter // The cluster applies this filter.
	me     bool

	// squeue applies these filters itself.
	qos          []string
	reservations []string
	licenses     []string

	steps           bool
	start           bool
	onlyJobState    bool
	rowPerElement   bool
	rowPerPartition bool
	noConvert       bool
}

func (o *squeueOptions) table() option.Table {
	return append(o.commonTable("SQUEUE").Replace(command.JSONOption(&o.json)),
		option.Append("-j --jobs[=JOBS]", &o.filter.Refs, job.ParseRefs,
			"Only these jobs."),
		option.Func("-s --steps[=STEPS]", o.setSteps,
			"List running steps instead of jobs."),
		option.Func("-u --user=USERS --users $SQUEUE_USERS", parse.UsersInto(&o.filter),
			"Only these users' jobs."),
		option.Flag("--me", &o.me,
			"Only your jobs."),
		option.Append("-t --states=STATES $SQUEUE_STATES", &o.filter.States, parse.JobStates,
			"Only jobs in these states, or all. By default, those that have not ended."),
		option.Append("-n --name=NAMES $SQUEUE_NAMES", &o.filter.Names, parse.List,
			"Only jobs with these names."),
		option.Append("-p --partition=NAMES --partitions $SQUEUE_PARTITION", &o.filter.Partitions, parse.List,
			"Only jobs in these partitions."),
		option.Append("-A --account=NAMES --accounts $SQUEUE_ACCOUNT", &o.filter.Accounts, parse.AccountFilter,
			"Only jobs with these accounts."),
		option.Append("-q --qos=NAMES $SQUEUE_QOS", &o.qos, parse.List,
			"Only jobs with these QOS labels."),
		option.Append("-R --reservation=NAME", &o.reservations, parse.List,
			"Only jobs of this reservation."),
		option.Append("-L --licenses=NAMES $SQUEUE_LICENSES", &o.licenses, parse.List,
			"Only jobs with one of these licences."),
		option.Append("-w --nodelist=HOSTS --nodes", &o.filter.Nodes, parse.Hosts,
			"Only jobs on these nodes."),
		option.Flag("-r --array $SQUEUE_ARRAY", &o.rowPerElement,
			"Give each element of an array its own line."),
		option.Flag("-P --priority $SQUEUE_PRIORITY", &o.rowPerPartition,
			"List a waiting job once for each of its partitions."),
		option.Flag("--start", &o.start,
			"List waiting jobs with their expected start."),
		option.Flag("--only-job-state", &o.onlyJobState,
			"By default, print only ids and states."),
		option.Flag("--noconvert", &o.noConvert,
			"Print memory in MiB."),
		option.Parsed("-i --iterate=SECONDS", &o.iterateSeconds, parse.Count,
			"Repeat at this interval."),
		option.Ignore("-a --all", "No partition is hidden."),
		option.Ignore("--hide", "No partition is hidden."),
		option.Ignore("--array-unique", "An array's waiting elements always share a line."),
		option.Ignore("--expand-patterns", "File names are always expanded."),
	)
}

func (o *squeueOptions) setSteps(text string) error {
	refs, err := job.ParseRefs(text)
	o.steps = true
	o.filter.Refs = append(o.filter.Refs, refs...)
	return err
}

func runSqueue(inv *command.Invocation) error {
	var o squeueOptions
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return err
	}
	if err := o.finishFilter(inv, operands); err != nil {
		return err
	}
	if o.json {
		return o.iterate(inv, func() error { return o.printDocument(inv) })
	}
	o.dropInheritedColumns(inv)
	fields := jobFields
	if o.steps {
		fields = stepFields
	}
	layout, order, err := chooseLayout(inv, &o.listingOptions, fields(), o.defaultLayout())
	if err != nil {
		return err
	}
	// The cluster is asked for no more than the columns need, since the rest is most of a long queue's cost.
	o.filter.Steps = o.steps
	o.filter.Brief = !o.steps && !layout.NeedsDetail() && !order.NeedsDetail()
	o.filter.Estimates = !o.steps && (layout.Has("StartTime") || layout.Has("SchedNodes"))
	return o.iterate(inv, func() error { return o.printQueue(inv, layout, order) })
}

// finishFilter adds the operands, --me and the default states to the filter, and checks its names.
func (o *squeueOptions) finishFilter(inv *command.Invocation, operands []string) error {
	if slices.Contains(operands, "") { // Listing every job would keep a script that waits for one waiting for ever.
		return errors.New("Invalid job id: an argument is empty; is a shell variable unset?")
	}
	// The value of -j and -s is optional, so one that stands apart is an operand.
	refs, err := job.ParseRefs(strings.Join(operands, ","))
	if err != nil {
		return fmt.Errorf("Invalid job id: %w", err)
	}
	o.filter.Refs = append(o.filter.Refs, refs...)
	if o.me {
		o.filter.UIDs = append(o.filter.UIDs, inv.UID)
	}
	if len(o.filter.States) == 0 {
		o.filter.States = o.defaultStates()
	}
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return err
	}
	o.filter.Nodes, err = query.RespellKnownNodes(inv, "--nodelist", o.filter.Nodes)
	return err
}

func (o *squeueOptions) defaultStates() []job.State {
	if o.start && !o.steps {
		return []job.State{job.Pending}
	}
	return []job.State{job.Pending, job.Running, job.Suspended, job.Completing}
}

// dropInheritedColumns lets --long, --start and --steps have their own columns, over those that a profile sets.
func (o *squeueOptions) dropInheritedColumns(inv *command.Invocation) {
	if !o.long && !o.start && !o.steps {
		return
	}
	if o.columnLetters == inv.Getenv("SQUEUE_FORMAT") {
		o.columnLetters = ""
	}
	if o.columnNames == inv.Getenv("SQUEUE_FORMAT2") {
		o.columnNames = ""
	}
}

func (o *squeueOptions) defaultLayout() defaultLayout {
	const queueOrder = "P,t,-p" // This sorts by partition, then by state, then by falling priority.
	switch {
	case o.steps:
		return defaultLayout{columns: "%.15i %.8j %.9P %.8u %.9M %N", sort: "P"}
	case o.start:
		return defaultLayout{columns: "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R", sort: "S"}
	case o.onlyJobState:
		return defaultLayout{columns: "%.18i %.2t", sort: queueOrder}
	case o.long:
		return defaultLayout{columns: "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R", sort: queueOrder}
	}
	return defaultLayout{columns: "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R", sort: queueOrder}
}

// printQueue prints one listing.
func (o *squeueOptions) printQueue(
	inv *command.Invocation, layout *column.Layout[format.JobRow], order column.Order[format.JobRow],
) error {
	resumeCollection := postponeCollection()
	defer resumeCollection()

	list, err := query.Jobs(inv, query.WholeJobs(o.filter))
	if err != nil {
		return err
	}
	if err := o.checkUnknown(inv, list.Unknown); err != nil {
		return err
	}
	warnOfUnknownUsers(inv, &o.filter, list)
	formatter := query.JobFormatter(inv, list)
	formatter.NoConvert = o.noConvert
	rows := o.rows(list.Jobs, formatter)
	o.printPreamble(inv, formatter)
	if o.rowPerElement {
		layout.PrintSeq(inv.Stdout, format.SortedElements(rows, order), !o.noHeader)
		return nil
	}
	format.SortRows(rows, order)
	layout.Print(inv.Stdout, rows, !o.noHeader)
	return nil
}

// checkUnknown takes an unknown job for an error only if it is the only one that was named, as Slurm does.
func (o *squeueOptions) checkUnknown(inv *command.Invocation, unknown []job.Ref) error {
	onlyJobIsUnknown := len(o.filter.Refs) == 1 && len(unknown) == 1
	if onlyJobIsUnknown && !isOfKnownArray(inv, unknown[0]) {
		return query.ErrUnknownJob
	}
	return nil
}

// warnOfUnknownUsers explains an empty listing. As in Slurm, that still succeeds.
func warnOfUnknownUsers(inv *command.Invocation, filter *api.JobFilter, list api.JobList) {
	if len(list.Jobs) > 0 {
		return
	}
	if err := query.CheckUsers(inv, filter); err != nil {
		inv.PrintError(err)
	}
}

// isOfKnownArray reports whether an unknown element belongs to a known array, which Slurm takes for no error.
func isOfKnownArray(inv *command.Invocation, element job.Ref) bool {
	if len(element.Indexes) == 0 {
		return false
	}
	list, err := query.Jobs(inv, api.JobFilter{
		Refs:   []job.Ref{{ID: element.ID}},
		States: []job.State{job.Suspended}, // A rare state keeps the answer short.
		Brief:  true,
	})
	return err == nil && len(list.Unknown) == 0
}

// rows makes the rows of the jobs that pass squeue's own filters. An array's waiting elements are one row.
func (o *squeueOptions) rows(jobs []*job.Job, formatter *format.Formatter) []format.JobRow {
	selection := query.NewSelection(o.filter.Refs)
	rows := make([]format.JobRow, 0, len(jobs))
	for _, j := range jobs {
		row := formatter.Row(j)
		switch {
		case !o.passes(row):
		case o.steps:
			rows = append(rows, selection.RunningSteps(row)...)
		case o.rowPerPartition && j.State == job.Pending && len(j.Request.Partitions) > 1:
			for _, partition := range j.Request.Partitions {
				inOnePartition := *j
				inOnePartition.Partition = partition
				inOnePartition.Request.Partitions = nil
				rows = append(rows, formatter.Row(&inOnePartition))
			}
		default:
			rows = append(rows, row)
		}
	}
	return rows
}

// passes applies the filters that the cluster does not.
func (o *squeueOptions) passes(row format.JobRow) bool {
	wantsLicense := func(name string) bool {
		return row.Request.Shape().Resources.Of(job.License(strings.ToLower(name))) > 0
	}
	return query.Allows(o.qos, row.QOS()) &&
		query.Allows(o.reservations, row.Request.Reservation) &&
		(len(o.licenses) == 0 || slices.ContainsFunc(o.licenses, wantsLicense))
}
