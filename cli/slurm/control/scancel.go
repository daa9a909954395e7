package control

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// Scancel returns the command that ends or signals jobs and steps.
func Scancel() command.Command {
	return command.Command{
		Name:     "scancel",
		Summary:  "cancel or signal jobs and steps",
		Operands: "[JOB[_INDEX][.STEP]...]",
		Options:  func() option.Table { return new(scancelOptions).table() },
		Run:      runScancel,
	}
}

// scancelOptions is all that scancel's options can say.
type scancelOptions struct {
	cancellation api.Cancellation
	clusters     []string
	me           bool

	// The cluster cannot filter by these labels, so scancel lists the jobs and then names those that pass.
	qos          []string
	reservations []string
	wckeys       []string

	interactive bool
	quiet       bool
	verbose     bool

	// needsLiveJobs says that a job which has ended is an error, as it is for a signal.
	needsLiveJobs bool
	// pickedByFilter says that the user named no job, and that scancel has listed those which pass the filters.
	pickedByFilter bool
}

func (o *scancelOptions) table() option.Table {
	filter := &o.cancellation.Filter
	return append(command.HelpOptions("--help"),
		option.Parsed("-s --signal=SIGNAL", &o.cancellation.Signal, parse.Signal,
			"Send this signal to the steps, instead of ending the job."),
		option.Flag("-b --batch $SCANCEL_BATCH", &o.cancellation.Batch,
			"Signal only the batch script."),
		option.Flag("-f --full $SCANCEL_FULL", &o.cancellation.Full,
			"Signal the script, its children and the steps."),
		option.Func("-u --user=USER $SCANCEL_USER", parse.UsersInto(filter),
			"Only this user's jobs."),
		option.Flag("--me", &o.me,
			"Only your jobs."),
		option.Append("-n --name=NAME --jobname $SCANCEL_NAME", &filter.Names, parseOneName,
			"Only jobs with this name."),
		option.Append("-t --state=STATE $SCANCEL_STATE", &filter.States, parse.JobStates,
			"Only jobs that are PENDING, RUNNING or SUSPENDED."),
		option.Append("-p --partition=NAME $SCANCEL_PARTITION", &filter.Partitions, parse.List,
			"Only jobs in this partition."),
		option.Append("-A --account=NAME $SCANCEL_ACCOUNT", &filter.Accounts, parse.AccountFilter,
			"Only jobs with this account."),
		option.Append("-q --qos=NAME $SCANCEL_QOS", &o.qos, parse.List,
			"Only jobs with this QOS label."),
		option.Append("-R --reservation=NAME", &o.reservations, parse.List,
			"Only jobs of this reservation."),
		option.Append("--wckey=NAME $SCANCEL_WCKEY", &o.wckeys, parse.List,
			"Only jobs with this key."),
		option.Append("-w --nodelist=HOSTS", &filter.Nodes, parse.Hosts,
			"Only jobs on these nodes."),
		option.Append("-M --clusters=NAMES --cluster $SLURM_CLUSTERS", &o.clusters, parse.List,
			"Must be this cluster's name, or all."),
		option.Flag("-i --interactive $SCANCEL_INTERACTIVE", &o.interactive,
			"Ask before each job or step."),
		option.Flag("-Q --quiet", &o.quiet,
			"Say nothing of jobs that are unknown."),
		option.Flag("-v --verbose $SCANCEL_VERBOSE", &o.verbose,
			"Name each job and step, and those that were over already."),
		option.Ignore("--ctld", "Every request goes through the leader."),
		option.Ignore("-H --hurry", "There are no burst buffers."),
		option.Ignore("-c --cron", "There is no scrontab."),
		option.Refuse("--sibling=CLUSTER", "there is no federation"),
	)
}

// parseOneName takes the whole text, since a job's name may hold commas.
func parseOneName(name string) ([]string, error) { return []string{name}, nil }

func runScancel(inv *command.Invocation) error {
	var o scancelOptions
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return err
	}
	if err := o.finishFilter(inv, operands); err != nil {
		return err
	}
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return err
	}
	cancellation := &o.cancellation
	o.needsLiveJobs = cancellation.Signal != 0 || cancellation.Batch
	killsWholeJobs := cancellation.Signal == int(syscall.SIGKILL) &&
		!cancellation.Batch && !cancellation.Full && !query.AnyStep(cancellation.Filter.Refs)
	if killsWholeJobs { // To Slurm, that is the same as no signal.
		cancellation.Signal = 0
	}
	if o.filtersByLabel() || o.interactive || o.verbose && len(cancellation.Filter.Refs) == 0 {
		refs, err := o.pickJobs(inv)
		if err != nil {
			return err
		}
		if len(refs) == 0 {
			return o.explainNoMatch(inv)
		}
		o.pickedByFilter = len(cancellation.Filter.Refs) == 0 && !o.interactive
		cancellation.Filter.Refs = refs
	}
	return o.cancel(inv)
}

// finishFilter adds the operands and --me to the filter. It refuses a filter that would take in more than was meant.
func (o *scancelOptions) finishFilter(inv *command.Invocation, operands []string) (err error) {
	if slices.ContainsFunc(inv.Args, isEmptyArgument) {
		return errors.New("an argument is empty, so nothing was cancelled; is a shell variable unset?")
	}
	filter := &o.cancellation.Filter
	filter.Refs, err = job.ParseRefs(strings.Join(operands, ","))
	if err != nil {
		return fmt.Errorf("Invalid job id: %w", err)
	}
	narrowed := narrowToOwnElement(inv, filter.Refs, operands)
	if narrowed && o.cancellation.Signal == 0 && !o.quiet {
		inv.Warnf("%s is this element's own id, so the rest of its array goes on; %[1]s_* names them all",
			inv.Getenv("SLURM_JOB_ID"))
	}
	filter.Nodes, err = query.RespellNodes(inv, filter.Nodes)
	if err != nil {
		return err
	}
	if o.me {
		filter.UIDs = append(filter.UIDs, inv.UID)
	}
	if passesEveryJob(filter) && !o.filtersByLabel() {
		return errors.New("No job identification provided; give job ids, or an option such as --me")
	}
	return nil
}

// isEmptyArgument reports whether an argument is what an unset shell variable leaves: nothing, or "--user=".
func isEmptyArgument(arg string) bool {
	return strings.Trim(arg, `"', `) == "" || strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, "=")
}

// passesEveryJob reports whether a filter has no condition at all.
func passesEveryJob(filter *api.JobFilter) bool {
	conditions := len(filter.Refs) + len(filter.UIDs) + len(filter.Users) + len(filter.States) +
		len(filter.Names) + len(filter.Partitions) + len(filter.Accounts) + len(filter.Nodes)
	return conditions == 0
}

func (o *scancelOptions) filtersByLabel() bool {
	return len(o.qos) > 0 || len(o.reservations) > 0 || len(o.wckeys) > 0
}

// pickJobs names one by one the jobs that pass every filter and, with --interactive, that the user agrees to.
func (o *scancelOptions) pickJobs(inv *command.Invocation) ([]job.Ref, error) {
	list, err := query.Jobs(inv, query.WholeJobs(o.cancellation.Filter))
	if err != nil {
		return nil, err
	}
	selection := query.NewSelection(o.cancellation.Filter.Refs)
	answers := bufio.NewScanner(inv.Stdin)
	var refs []job.Ref
	for _, j := range list.Jobs {
		if j.State.Ended() || !o.passesLabels(j) {
			continue
		}
		for _, ref := range refsWithin(j, selection) {
			if !o.interactive || o.ask(inv, answers, j, ref) {
				refs = append(refs, ref)
			}
		}
	}
	return refs, nil
}

func (o *scancelOptions) passesLabels(j *job.Job) bool {
	return query.Allows(o.qos, format.JobRow{Job: j}.QOS()) &&
		query.Allows(o.reservations, j.Request.Reservation) &&
		query.Allows(o.wckeys, j.Request.WCKey)
}

// ask puts Slurm's question about a job or one of its steps, until it has an answer. The end of the input means no.
func (o *scancelOptions) ask(inv *command.Invocation, answers *bufio.Scanner, j *job.Job, ref job.Ref) bool {
	verb := "Cancel"
	if o.cancellation.Signal != 0 {
		verb = "Signal"
	}
	subject := "job_id=" + j.Label()
	if ref.Step != nil {
		subject = "step_id=" + ref.String()
	}
	for {
		fmt.Fprintf(inv.Stdout, "%s %s name=%s partition=%s [y/n]? ",
			verb, subject, job.Printable(j.Request.Name), j.Partition)
		if inv.Stdout.Flush() != nil || !answers.Scan() { // A failed write is reported as the command ends.
			return false
		}
		answer := strings.ToLower(strings.TrimSpace(answers.Text()))
		if strings.HasPrefix(answer, "y") || strings.HasPrefix(answer, "n") {
			return answer[0] == 'y'
		}
	}
}

// refsWithin names the job j, or just those of its steps that the user named.
func refsWithin(j *job.Job, selection query.Selection) []job.Ref {
	if selection.HasWholeJob(j) {
		return []job.Ref{refTo(j)}
	}
	var refs []job.Ref
	for _, step := range selection.NamedSteps(j) {
		ref := refTo(j)
		ref.Step = &step
		refs = append(refs, ref)
	}
	return refs
}

// cancel makes the call, and prints what failed.
func (o *scancelOptions) cancel(inv *command.Invocation) error {
	refs := o.cancellation.Filter.Refs
	var over []job.Ref
	if (o.verbose || o.needsLiveJobs) && !o.pickedByFilter {
		var err error
		over, err = notLive(inv, refs)
		if err != nil {
			return o.explainFailure(inv, err)
		}
	}
	o.announce(inv)
	outliveOwnJob(inv)
	changed, err := api.Cancel.Do(inv.Ctx, inv.Client, o.cancellation)
	if err != nil {
		return o.explainFailure(inv, err)
	}
	if changed.Count == 0 && len(changed.Failures) == 0 {
		return o.explainNoMatch(inv)
	}
	return o.report(inv, changed.Failures, over)
}

// explainFailure words a failed call as Slurm does, which first loads the queue for all but a plain list of ids.
func (o *scancelOptions) explainFailure(inv *command.Invocation, err error) error {
	const statusOfNoAnswer = 8
	refs := o.cancellation.Filter.Refs
	if len(refs) == 0 || o.cancellation.Signal != 0 {
		return query.LoadError("jobs", err)
	}
	prefix := fmt.Sprintf("scancel: error: Kill job error on job id %s", refs[0])
	return query.NoAnswer(inv, err, prefix, statusOfNoAnswer)
}
