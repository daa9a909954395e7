package slurm

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

type queueQuery struct {
	listingQuery
	filter                               api.JobFilter
	qos, reservations, licenses          []string
	me, steps, start, elements, perQueue bool
	noConvert, onlyState                 bool
}

func squeueOptions() option.Table[queueQuery] {
	type q = queueQuery
	return append(listingOptions("SQUEUE", func(q *q) *listingQuery { return &q.listingQuery }),
		appendOption("-j --jobs[=JOBS]", "Only these jobs.", job.ParseRefs, func(q *q) *[]job.Ref { return &q.filter.Refs }),
		option.New("-s --steps[=STEPS]", "List running steps instead of jobs.", func(q *q, text string) error {
			refs, err := job.ParseRefs(text)
			q.steps, q.filter.Refs = true, append(q.filter.Refs, refs...)
			return err
		}),
		option.New("-u --user=USERS --users $SQUEUE_USERS", "Only these users' jobs.", func(q *q, text string) error { return addUsers(&q.filter, text) }),
		option.Flag("--me", "Only your jobs.", func(q *q) *bool { return &q.me }),
		appendOption("-t --states=STATES $SQUEUE_STATES", "Only jobs in these states, or all. By default, those that have not ended.", parseStates, func(q *q) *[]job.State { return &q.filter.States }),
		listOption("-n --name=NAMES $SQUEUE_NAMES", "Only jobs with these names.", func(q *q) *[]string { return &q.filter.Names }),
		listOption("-p --partition=NAMES --partitions $SQUEUE_PARTITION", "Only jobs in these partitions.", func(q *q) *[]string { return &q.filter.Partitions }),
		listOption("-A --account=NAMES --accounts $SQUEUE_ACCOUNT", "Only jobs with these accounts.", func(q *q) *[]string { return &q.filter.Accounts }),
		listOption("-q --qos=NAMES $SQUEUE_QOS", "Only jobs with these QOS labels.", func(q *q) *[]string { return &q.qos }),
		listOption("-R --reservation=NAME", "Only jobs of this reservation.", func(q *q) *[]string { return &q.reservations }),
		listOption("-L --licenses=NAMES $SQUEUE_LICENSES", "Only jobs with these licenses, which is none.", func(q *q) *[]string { return &q.licenses }),
		appendOption("-w --nodelist=HOSTS --nodes", "Only jobs on these nodes.", parseHosts, func(q *q) *[]string { return &q.filter.Nodes }),
		option.Flag("-r --array $SQUEUE_ARRAY", "Give each element of an array its own line.", func(q *q) *bool { return &q.elements }),
		option.Flag("-P --priority $SQUEUE_PRIORITY", "List a waiting job once for each of its partitions.", func(q *q) *bool { return &q.perQueue }),
		option.Flag("--start", "List waiting jobs with their expected start.", func(q *q) *bool { return &q.start }),
		option.Flag("--only-job-state", "By default, print only ids and states.", func(q *q) *bool { return &q.onlyState }),
		option.Flag("--noconvert", "Print memory in MiB.", func(q *q) *bool { return &q.noConvert }),
		option.Parsed("-i --iterate=SECONDS", "Repeat at this interval.", parseCount, func(q *q) *int { return &q.interval }),
		option.Ignore[q]("-a --all", "No partition is hidden."),
		option.Ignore[q]("--hide", "No partition is hidden."),
		option.Ignore[q]("--array-unique", "An array's waiting elements always share a line."),
		option.Ignore[q]("--expand-patterns", "File names are always expanded."),
	)
}

func squeueDetails() string {
	return listFields("Fields of jobs", queueFields()) + listFields("Fields of steps", stepFields())
}

func squeue(c *call) error {
	var q queueQuery
	operands, err := readOptions(c, squeueOptions(), &q)
	if err != nil {
		return err
	}
	if slices.Contains(operands, "") { // Listing every job would keep a script that waits for one waiting for ever.
		return errors.New("Invalid job id: an argument is empty; is a shell variable unset?")
	}
	// The value of -j and -s is optional, so one that stands apart arrives here.
	refs, err := job.ParseRefs(strings.Join(operands, ","))
	if err != nil {
		return fmt.Errorf("Invalid job id: %w", err)
	}
	q.filter.Refs = append(q.filter.Refs, refs...)
	if q.me {
		q.filter.UIDs = append(q.filter.UIDs, c.uid)
	}
	if _, err := c.checkClusters(q.clusters); err != nil {
		return err
	}
	q.filter.Nodes, err = c.knownNodes("--nodelist", q.filter.Nodes)
	if err != nil {
		return err
	}
	if q.long || q.start || q.steps { // These ask for their own columns, over those that a profile sets.
		if q.letters == c.getenv("SQUEUE_FORMAT") {
			q.letters = ""
		}
		if q.names == c.getenv("SQUEUE_FORMAT2") {
			q.names = ""
		}
	}
	fields, format, sort := q.defaults()
	layout, order, err := chooseLayout(c, fields, &q.listingQuery, format, sort)
	if err != nil {
		return err
	}
	q.filter.Steps, q.filter.Brief = q.steps, !layout.Detailed() && !order.Detailed() && !q.steps
	q.filter.Estimates = !q.steps && (layout.Has("StartTime") || layout.Has("SchedNodes"))
	return c.repeat(q.interval, func() error {
		defer debug.SetGCPercent(debug.SetGCPercent(-1)) // Nearly all that a listing allocates is needed to its end.
		list, err := c.loadJobs(withoutSteps(q.filter))
		if err != nil {
			return err
		}
		if len(q.filter.Refs) == 1 && len(list.Unknown) == 1 && !c.knowsArray(list.Unknown[0]) {
			return errUnknownJob
		}
		v := c.viewOf(list)
		v.noConvert = q.noConvert
		rows := q.rows(list.Jobs, v)
		order.Sort(rows)
		q.preamble(c, v)
		layout.Print(c.out, rows, !q.noHeader)
		return nil
	})
}

// knowsArray reports whether an unknown element is of a known array, which Slurm takes for no error.
func (c *call) knowsArray(element job.Ref) bool {
	if len(element.Indexes) == 0 {
		return false
	}
	list, err := c.loadJobs(api.JobFilter{Refs: []job.Ref{{ID: element.ID}}, States: []job.State{job.Suspended}, Brief: true}) // The state keeps the answer short.
	return err == nil && len(list.Unknown) == 0
}

// defaults also fills in the states.
func (q *queueQuery) defaults() (fields column.Fields[jobRow], format, sort string) {
	states := []job.State{job.Pending, job.Running, job.Suspended, job.Completing}
	fields = queueFields()
	format = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
	sort = "P,t,-p"
	switch {
	case q.steps:
		fields = stepFields()
		format = "%.15i %.8j %.9P %.8u %.9M %N"
		sort = "P"
	case q.start:
		states = states[:1]
		format = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
		sort = "S"
	case q.onlyState:
		format = "%.18i %.2t"
	case q.long:
		format = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	}
	if len(q.filter.States) == 0 {
		q.filter.States = states
	}
	return fields, format, sort
}

// rows are in the order of their ids.
func (q *queueQuery) rows(jobs []*job.Job, v *view) []jobRow {
	rows := make([]jobRow, 0, len(jobs))
	for _, j := range jobs {
		row := jobRow{Job: j, view: v}
		switch {
		case !allows(q.qos, row.qos()) || !allows(q.reservations, j.Request.Reservation) || len(q.licenses) > 0:
		case q.steps:
			rows = append(rows, runningSteps(row, q.filter.Refs)...)
		case q.perQueue && j.State == job.Pending && len(j.Request.Partitions) > 1:
			for _, partition := range j.Request.Partitions {
				single := *j
				single.Partition = partition
				single.Request.Partitions = nil
				rows = appendJob(rows, jobRow{Job: &single, view: v}, q.elements)
			}
		default:
			rows = appendJob(rows, row, q.elements)
		}
	}
	sortByID(rows)
	return rows
}
