package slurm

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

type cancelQuery struct {
	api.Cancellation
	clusters, qos, reservations, wckeys []string
	me, ask, quiet, verbose             bool
}

func scancelOptions() option.Table[cancelQuery] {
	type q = cancelQuery
	return append(standardOptions[q]("--help"),
		option.Parsed("-s --signal=SIGNAL", "Send this signal to the steps, instead of ending the job.", parseSignal, func(q *q) *int { return &q.Signal }),
		option.Flag("-b --batch $SCANCEL_BATCH", "Signal only the batch script.", func(q *q) *bool { return &q.Batch }),
		option.Flag("-f --full $SCANCEL_FULL", "Signal the script, its children and the steps.", func(q *q) *bool { return &q.Full }),
		option.New("-u --user=USER $SCANCEL_USER", "Only this user's jobs.", func(q *q, text string) error { return addUsers(&q.Filter, text) }),
		option.Flag("--me", "Only your jobs.", func(q *q) *bool { return &q.me }),
		option.New("-n --name=NAME --jobname $SCANCEL_NAME", "Only jobs with this name.", func(q *q, name string) error {
			q.Filter.Names = append(q.Filter.Names, name)
			return nil
		}),
		appendOption("-t --state=STATE $SCANCEL_STATE", "Only jobs that are PENDING, RUNNING or SUSPENDED.", parseStates, func(q *q) *[]job.State { return &q.Filter.States }),
		listOption("-p --partition=NAME $SCANCEL_PARTITION", "Only jobs in this partition.", func(q *q) *[]string { return &q.Filter.Partitions }),
		listOption("-A --account=NAME $SCANCEL_ACCOUNT", "Only jobs with this account.", func(q *q) *[]string { return &q.Filter.Accounts }),
		listOption("-q --qos=NAME $SCANCEL_QOS", "Only jobs with this QOS label.", func(q *q) *[]string { return &q.qos }),
		listOption("-R --reservation=NAME", "Only jobs of this reservation.", func(q *q) *[]string { return &q.reservations }),
		listOption("--wckey=NAME $SCANCEL_WCKEY", "Only jobs with this key.", func(q *q) *[]string { return &q.wckeys }),
		appendOption("-w --nodelist=HOSTS", "Only jobs on these nodes.", parseHosts, func(q *q) *[]string { return &q.Filter.Nodes }),
		listOption("-M --clusters=NAMES --cluster $SLURM_CLUSTERS", "Must be this cluster's name, or all.", func(q *q) *[]string { return &q.clusters }),
		option.Flag("-i --interactive $SCANCEL_INTERACTIVE", "Ask before each job.", func(q *q) *bool { return &q.ask }),
		option.Flag("-Q --quiet", "Say nothing of jobs that are unknown.", func(q *q) *bool { return &q.quiet }),
		option.Flag("-v --verbose $SCANCEL_VERBOSE", "Say how many jobs were reached.", func(q *q) *bool { return &q.verbose }),
		option.Ignore[q]("--ctld", "Every request goes through the leader."),
		option.Ignore[q]("-H --hurry", "There are no burst buffers."),
		option.Ignore[q]("-c --cron", "There is no scrontab."),
		option.Refuse[q]("--sibling=CLUSTER", "there is no federation"),
	)
}

func scancel(c *call) error {
	var q cancelQuery
	operands, err := readOptions(c, scancelOptions(), &q)
	if err != nil {
		return err
	}
	// An unset shell variable must not lift a restriction, and so cancel more than was meant.
	if slices.ContainsFunc(c.args, func(arg string) bool {
		return strings.Trim(arg, `"', `) == "" || arg[0] == '-' && strings.HasSuffix(arg, "=")
	}) {
		return errors.New("an argument is empty, so nothing was cancelled; is a shell variable unset?")
	}
	f := &q.Filter
	f.Refs, err = job.ParseRefs(strings.Join(operands, ","))
	if err != nil {
		return fmt.Errorf("Invalid job id: %w", err)
	}
	if c.narrowToOwnElement(f.Refs, strings.Join(operands, ",")) && q.Signal == 0 && !q.quiet {
		c.warn("%s is this element's own id, so the rest of its array goes on; %[1]s_* names them all",
			c.getenv("SLURM_JOB_ID"))
	}
	f.Nodes, err = c.spellNodes(f.Nodes)
	if err != nil {
		return err
	}
	if q.me {
		f.UIDs = append(f.UIDs, c.uid)
	}
	byLabel := len(q.qos)+len(q.reservations)+len(q.wckeys) > 0
	if len(f.Refs)+len(f.UIDs)+len(f.Users)+len(f.States)+len(f.Names)+len(f.Partitions)+len(f.Accounts)+len(f.Nodes) == 0 && !byLabel {
		return errors.New("No job identification provided; give job ids, or an option such as --me")
	}
	if _, err := c.checkClusters(q.clusters); err != nil {
		return err
	}
	// To Slurm, KILL for a whole job is the same as no signal.
	if q.Signal == int(syscall.SIGKILL) && !q.Batch && !q.Full && !slices.ContainsFunc(f.Refs, func(r job.Ref) bool { return r.Step != nil }) {
		q.Signal = 0
	}
	if byLabel || q.ask {
		f.Refs, err = q.pick(c)
		if err != nil || len(f.Refs) == 0 {
			return err
		}
	}
	c.outliveOwnJob()
	changed, err := api.Cancel.Do(c.ctx, c.client, q.Cancellation)
	if err != nil {
		return contactError(err)
	}
	if q.verbose {
		c.say("reached %d jobs", changed.Count)
	}
	// Clients cancel jobs that may have ended long ago, and expect success. An id that no job ever had is a mistake.
	failed := len(changed.Failures)
	changed.Failures = slices.DeleteFunc(changed.Failures, func(failure *api.Error) bool { return failure.Code == api.UnknownJob })
	if len(changed.Failures) < failed && !q.quiet {
		changed.Failures = append(changed.Failures, c.neverSubmitted(f.Refs)...)
	}
	return c.reportFailures(changed)
}

// neverSubmitted has an error for each id that history lacks too.
func (c *call) neverSubmitted(refs []job.Ref) (failures []*api.Error) {
	var whole api.HistoryFilter
	for _, ref := range refs {
		whole.Refs = append(whole.Refs, job.Ref{ID: ref.ID})
	}
	list, err := api.ReadHistory(c.ctx, c.client, whole)
	if err != nil {
		return nil // The cancellation itself went through.
	}
	known := map[job.ID]bool{}
	for _, j := range list.Jobs {
		known[j.ID], known[jobRow{Job: j}.arrayID()] = true, true
	}
	for _, ref := range refs {
		if !known[ref.ID] {
			failures = append(failures, api.Errorf(api.UnknownJob, "there is no job %d", ref.ID))
		}
	}
	return failures
}

// pick names the jobs one by one, for the choices that a filter cannot make.
func (q *cancelQuery) pick(c *call) ([]job.Ref, error) {
	list, err := c.loadJobs(withoutSteps(q.Filter))
	if err != nil {
		return nil, err
	}
	var refs []job.Ref
	answers := bufio.NewScanner(c.stdin)
	verb := "Cancel"
	if q.Signal != 0 {
		verb = "Signal"
	}
	for _, j := range list.Jobs {
		if j.State.Ended() || !allows(q.qos, jobRow{Job: j}.qos()) || !allows(q.reservations, j.Request.Reservation) || !allows(q.wckeys, j.Request.WCKey) {
			continue
		}
		if q.ask {
			fmt.Fprintf(c.out, "%s job_id=%s name=%s partition=%s [y/n]? ", verb, j.Label(), job.Printable(j.Request.Name), j.Partition)
			if err := c.out.Flush(); err != nil {
				return nil, err
			}
			if !answers.Scan() || !strings.HasPrefix(strings.ToLower(answers.Text()), "y") {
				continue
			}
		}
		refs = append(refs, refsWithin(q.Filter.Refs, j)...)
	}
	return refs, nil
}
