package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

type historyQuery struct {
	now    time.Time
	filter api.HistoryFilter
	states []job.State
	// Filters that the cluster does not apply.
	clusters, groups, qos, wckeys, reasons, constraints []string
	nodeCounts, cpuCounts                               [2]int
	minLimit, maxLimit                                  time.Duration

	format string
	style  reportStyle
	unit   job.Bytes

	allUsers, jobsOnly, elements, truncate, noConvert, listFields, script bool
}

const (
	sacctFormat = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
	usageFormat = "MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask," +
		"AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,"
	frequencyFormat = "AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,"
	diskFormat      = "ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,"
	tresFormat      = "TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,"
	longFormat      = "JobID,JobIDRaw,JobName,Partition," + usageFormat + "AllocCPUS,Elapsed,State,ExitCode," + frequencyFormat + "ReqMem," + diskFormat +
		"ReqTRES,AllocTRES," + tresFormat + "TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot"
)

func sacctOptions() option.Table[historyQuery] {
	type q = historyQuery
	columns := func(spec, help, fixed string) option.Option[q] {
		return option.New(spec, help, func(q *q, text string) error {
			q.format += cmp.Or(fixed, text) + ","
			return nil
		})
	}
	moment := func(spec, help string, field func(*q) *time.Time) option.Option[q] {
		return option.New(spec, help, func(q *q, text string) (err error) {
			*field(q), err = ParseTime(text, q.now, true)
			return err
		})
	}
	span := func(spec, help string, field func(*q) *[2]int) option.Option[q] {
		return option.New(spec, help, func(q *q, text string) (err error) {
			field(q)[0], field(q)[1], err = parseSpan(text)
			return err
		})
	}
	return slices.Concat(queryOptions("-h --help", func(q *q) *[]string { return &q.clusters }), styleOptions(func(q *q) *reportStyle { return &q.style }), option.Table[q]{
		appendOption("-j --jobs=JOBS", "Only these jobs or steps, whenever they ran and whoever owns them.", job.ParseRefs, func(q *q) *[]job.Ref { return &q.filter.Refs }),
		option.New("-u --user=USERS --uid --users", "Only these users' jobs. The default is your own, or for root everyone's.", func(q *q, text string) error {
			if text == "-1" {
				q.allUsers = true
			}
			return addUsers(&q.filter.JobFilter, text)
		}),
		option.Flag("-a --allusers", "Everyone's jobs.", func(q *q) *bool { return &q.allUsers }),
		moment("-S --starttime=WHEN", "Only jobs that had not ended by then. The default is midnight or, with --state, now.", func(q *q) *time.Time { return &q.filter.Since }),
		moment("-E --endtime=WHEN", "Only jobs that could have started by then (default now).", func(q *q) *time.Time { return &q.filter.Until }),
		appendOption("-s --state=STATES", "Only jobs that were in these states during the period.", parseStates, func(q *q) *[]job.State { return &q.states }),
		listOption("--name=NAMES", "Only jobs with these names.", func(q *q) *[]string { return &q.filter.Names }),
		listOption("-r --partition=NAMES", "Only jobs in these partitions.", func(q *q) *[]string { return &q.filter.Partitions }),
		listOption("-A --accounts=NAMES", "Only jobs with these accounts.", func(q *q) *[]string { return &q.filter.Accounts }),
		appendOption("-N --nodelist=HOSTS", "Only jobs that ran on these nodes.", parseHosts, func(q *q) *[]string { return &q.filter.Nodes }),
		listOption("-g --group=GROUPS --gid", "Only jobs of these groups.", func(q *q) *[]string { return &q.groups }),
		listOption("-q --qos=NAMES", "Only jobs with these QOS labels.", func(q *q) *[]string { return &q.qos }),
		listOption("-W --wckeys=NAMES", "Only jobs with these keys.", func(q *q) *[]string { return &q.wckeys }),
		listOption("-R --reason=REASONS", "Only jobs that wait for these reasons.", func(q *q) *[]string { return &q.reasons }),
		listOption("-C --constraints=FEATURES", "Only jobs whose constraint names all of these.", func(q *q) *[]string { return &q.constraints }),
		span("-i --nnodes=MIN[-MAX]", "Only jobs with this many nodes.", func(q *q) *[2]int { return &q.nodeCounts }),
		span("-I --ncpus=MIN[-MAX]", "Only jobs with this many CPUs.", func(q *q) *[2]int { return &q.cpuCounts }),
		option.Parsed("-k --timelimit-min=TIME", "Only jobs with this time limit or, with -K, at least this.", parseLimit, func(q *q) *time.Duration { return &q.minLimit }),
		option.Parsed("-K --timelimit-max=TIME", "Only jobs with at most this time limit.", parseLimit, func(q *q) *time.Duration { return &q.maxLimit }),
		option.Flag("-X --allocations", "Leave out the steps.", func(q *q) *bool { return &q.jobsOnly }),
		option.Flag("-D --duplicates", "Also list the earlier runs of requeued jobs.", func(q *q) *bool { return &q.filter.Duplicates }),
		option.Flag("--array", "Give each waiting element of an array its own line.", func(q *q) *bool { return &q.elements }),
		option.Flag("-T --truncate", "Clip start and end times to the period.", func(q *q) *bool { return &q.truncate }),
		columns("-o --format=FIELDS --fields", "Columns, each NAME[%[-]WIDTH], or ALL. $SACCT_FORMAT sets the default.", ""),
		columns("-b --brief", "Print JobID, State and ExitCode.", "JobID,State,ExitCode"),
		columns("-l --long", "Print many columns.", longFormat),
		option.Flag("-e --helpformat", "List the fields.", func(q *q) *bool { return &q.listFields }),
		option.Text("--delimiter=TEXT", "With -p or -P, use this in place of |.", func(q *q) *string { return &q.style.Delimiter }),
		option.Parsed("--units=K|M|G|T|P", "Print sizes in this unit.", parseUnit, func(q *q) *job.Bytes { return &q.unit }),
		option.Flag("--noconvert", "Print requests in MiB and usage in bytes.", func(q *q) *bool { return &q.noConvert }),
		option.Flag("-B --batch-script", "Print the scripts of the jobs of -j, which must still be in the queue.", func(q *q) *bool { return &q.script }),
		option.Ignore[q]("-L --allclusters", "There is one cluster."),
		option.Ignore[q]("-c --completion", "There is one record of jobs."),
		option.Ignore[q]("--use-local-uid", "A job keeps the id that its owner had."),
		option.Ignore[q]("--whole-hetjob[=yes|no]", "There are no heterogeneous jobs."),
		option.Ignore[q]("--expand-patterns", "File names are always expanded."),
		option.Refuse[q]("-x --associations=IDS", "there are no associations; use --user or --accounts"),
		option.Refuse[q]("-f --file=FILE", "history is read from the cluster"),
		option.Refuse[q]("-F --flags=FLAGS", "how a job was started is not recorded"),
		option.Refuse[q]("--env-vars", "a job's environment is private, and is not kept"),
	})
}

func sacctDetails() string {
	return listFields("Fields", accountingFields()) +
		"MaxRSS is the true peak of all of a step's tasks on one node. Disk, paging and energy are not measured.\n"
}

func parseUnit(text string) (job.Bytes, error) {
	at := strings.Index(sizeLetters, strings.ToUpper(text[:min(1, len(text))]))
	if at < 0 || text == "" {
		return 0, fmt.Errorf("%.40q is not one of K, M, G, T and P", text)
	}
	return topology.KiB << (10 * at), nil
}

func sacct(c *call) error {
	q := historyQuery{now: c.now}
	operands, err := readOptions(c, sacctOptions(), &q)
	err = cmp.Or(err, noOperands(operands))
	if err != nil {
		return err
	}
	fields := markUserText(accountingFields())
	switch {
	case q.listFields:
		_, err := c.out.WriteString(fields.Catalogue())
		return err
	case q.script:
		return printScripts(c, q.filter.Refs)
	}
	layout, err := fields.Report(cmp.Or(q.format, c.getenv("SACCT_FORMAT"), sacctFormat), q.style.Style)
	if err != nil {
		return fmt.Errorf("%w; --helpformat lists the fields", err)
	}
	if _, err := c.checkClusters(q.clusters); err != nil {
		return err
	}
	if err := q.settle(c.uid); err != nil {
		return err
	}
	q.filter.Nodes, err = c.spellNodes(q.filter.Nodes)
	if err != nil {
		return err
	}
	filter := q.filter
	filter.JobFilter = withoutSteps(filter.JobFilter)
	filter.Steps = !q.jobsOnly || layout.Detailed()
	list, err := api.ReadHistory(c.ctx, c.client, filter)
	if err != nil {
		return contactError(err)
	}
	v := c.viewOf(list)
	v.unit = q.unit
	v.noConvert = q.noConvert
	layout.Print(c.out, q.rows(list.Jobs, v), !q.style.noHeader)
	return nil
}

// settle fills in whose jobs are meant, and of which period.
func (q *historyQuery) settle(uid uint32) error {
	f := &q.filter
	switch {
	case q.allUsers:
		f.UIDs = nil
		f.Users = nil
	case len(f.Users) == 0 && len(f.Refs) == 0 && uid != 0:
		f.UIDs = []uint32{uid}
	}
	live := len(q.states) > 0 && !slices.ContainsFunc(q.states, job.State.Ended)
	switch {
	case !f.Since.IsZero() && f.Until.IsZero() && live:
		f.Until = f.Since
	case !f.Since.IsZero() || len(f.Refs) > 0:
	case len(q.states) > 0:
		f.Since = firstTime(f.Until, q.now)
	default:
		f.Since = atTimeOfDay(firstTime(f.Until, q.now), time.Time{})
	}
	if !f.Until.IsZero() {
		if f.Until.Before(f.Since) {
			return fmt.Errorf("the start time, %s, is after the end time, %s", f.Since.Format(isoLayout), f.Until.Format(isoLayout))
		}
		f.Until = f.Until.Add(time.Second) // Times are printed in whole seconds, and the end is inclusive.
	}
	return nil
}

func (q *historyQuery) rows(jobs []*job.Job, v *view) []jobRow {
	var picked []jobRow
	for _, j := range jobs {
		if row := (jobRow{Job: j, view: v}); q.picks(row) {
			picked = appendJob(picked, row, q.elements)
		}
	}
	sortByID(picked)
	rows := make([]jobRow, 0, len(picked))
	for _, row := range picked {
		if q.truncate {
			row.Job = q.clipped(row.Job, v.now)
		}
		if q.jobsOnly || namesStep(q.filter.Refs, row.Job, nil) {
			rows = append(rows, row)
		}
		if q.jobsOnly {
			continue
		}
		place := func(s *job.Step) job.StepID { return max(s.ID, -3-s.ID) } // Batch, extern, then by number.
		for _, row.step = range slices.SortedFunc(slices.Values(row.Steps), func(a, b *job.Step) int { return cmp.Compare(place(a), place(b)) }) {
			if namesStep(q.filter.Refs, row.Job, row.step) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func (q *historyQuery) picks(r jobRow) bool {
	within := func(span [2]int, count int) bool { return span[0] == 0 || span[0] <= count && count <= span[1] }
	// Like Slurm, list a job that cannot start yet only to those who name it.
	eligible := r.eligible()
	listed := len(q.filter.Refs) > 0 || r.State != job.Pending || !eligible.IsZero() && !eligible.After(firstTime(q.filter.Until, r.now))
	least := q.minLimit
	most := cmp.Or(q.maxLimit, q.minLimit)
	return listed && (len(q.states) == 0 || slices.ContainsFunc(q.states, func(s job.State) bool { return q.wasIn(s, r) })) &&
		(allows(q.groups, r.User.Group) || allows(q.groups, itoa(r.User.GID))) &&
		allows(q.qos, r.qos()) && allows(q.wckeys, r.Request.WCKey) && allows(q.reasons, r.waitReason()) &&
		!slices.ContainsFunc(q.constraints, func(feature string) bool { return !strings.Contains(r.Request.Shape.Constraint, feature) }) &&
		within(q.nodeCounts, r.amount().Nodes) && within(q.cpuCounts, r.amount().CPUs) &&
		(most <= 0 || r.TimeLimit > 0 && least <= r.TimeLimit && r.TimeLimit <= most)
}

// wasIn reports whether a job that was alive during the period was in this state then.
func (q *historyQuery) wasIn(state job.State, r jobRow) bool {
	since := q.filter.Since
	until := q.filter.Until
	byTheEnd := func(t time.Time) bool { return !t.IsZero() && (until.IsZero() || t.Before(until)) }
	switch {
	case since.IsZero() && until.IsZero():
	case state == job.Pending:
		return r.State == job.Pending || r.start().After(since)
	case state == job.Running:
		return r.State != job.Pending && byTheEnd(r.Started)
	case state.Ended():
		return r.State == state && byTheEnd(r.Ended)
	}
	return r.State == state || recordedState(r.State) == state
}

// clipped is a copy of a job whose times lie within the period.
func (q *historyQuery) clipped(j *job.Job, now time.Time) *job.Job {
	until := now
	if !q.filter.Until.IsZero() {
		until = q.filter.Until.Add(-time.Second)
	}
	clip := func(start, end *time.Time) {
		if start.IsZero() {
			return
		}
		*end = firstTime(*end, now)
		for _, t := range []*time.Time{start, end} {
			if t.Before(q.filter.Since) {
				*t = q.filter.Since
			} else if t.After(until) {
				*t = until
			}
		}
	}
	copied := *j
	clip(&copied.Started, &copied.Ended)
	copied.Steps = nil
	for _, s := range j.Steps {
		step := *s
		clip(&step.Started, &step.Ended)
		copied.Steps = append(copied.Steps, &step)
	}
	return &copied
}

func printScripts(c *call, refs []job.Ref) error {
	if len(refs) == 0 {
		return errors.New("--batch-script needs --jobs")
	}
	for _, ref := range refs {
		script, err := api.Script.Do(c.ctx, c.client, ref)
		if err != nil {
			return inSlurmsWords(err)
		}
		fmt.Fprintf(c.out, "Batch Script for %s\n%s\n%s\n", ref, rule(), script)
	}
	return nil
}
