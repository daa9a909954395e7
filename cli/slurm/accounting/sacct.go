package accounting

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// Sacct returns the command that lists jobs from history and from the queue, with their steps.
func Sacct() command.Command {
	return command.Command{
		Name:    "sacct",
		Summary: "list past and present jobs with their steps",
		Details: sacctDetails,
		Options: func() option.Table { return new(sacctOptions).table() },
		Run:     runSacct,
	}
}

func sacctDetails() string {
	return command.HelpFields("Fields", sacctFields()) +
		"MaxRSS is the true peak of all of a step's tasks on one node. Disk, paging and energy are not measured.\n"
}

func runSacct(inv *command.Invocation) error {
	o := sacctOptions{now: inv.Now}
	if err := inv.ReadOptionsWithoutOperands(o.table()); err != nil {
		return err
	}
	fields := format.MarkUserText(sacctFields())
	switch {
	case o.helpFormat:
		return inv.Print(fields.HelpFormat())
	case o.batchScript:
		return printBatchScripts(inv, o.filter.Refs)
	case o.json:
		return o.writeDocument(inv, document.ForCommand(inv))
	}
	columns := cmp.Or(o.columns, inv.Getenv("SACCT_FORMAT"), defaultSacctColumns)
	layout, err := fields.ParseReport(columns, o.style.Style)
	if err != nil {
		return fmt.Errorf("%w; --helpformat lists the fields", err)
	}
	if err := o.finishFilter(inv); err != nil {
		return err
	}
	filter := o.filter
	filter.JobFilter = query.WholeJobs(filter.JobFilter)
	filter.Steps = !o.jobsOnly || layout.NeedsDetail()
	formatter := query.NewFormatter(inv, inv.Now)
	formatter.Unit = o.unit
	formatter.NoConvert = o.noConvert
	listing := newSacctListing(&o, layout, formatter)
	if err := api.EachHistoryPage(inv.Ctx, inv.Client, filter, listing.addPage); err != nil {
		return query.ContactError(err)
	}
	if len(listing.runs)+len(listing.waitingArrays) == 0 {
		if err := query.CheckUsers(inv, &filter.JobFilter); err != nil {
			return err
		}
	}
	return listing.print(inv.Stdout)
}

// finishFilter fills in whose jobs are meant and of which period, and checks the filter's names.
func (o *sacctOptions) finishFilter(inv *command.Invocation) (err error) {
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return err
	}
	filter := &o.filter
	switch {
	case o.allUsers:
		filter.UIDs = nil
		filter.Users = nil
	case len(filter.Users) == 0 && len(filter.Refs) == 0 && inv.UID != 0:
		filter.UIDs = []uint32{inv.UID}
	}
	if err := o.finishPeriod(); err != nil {
		return err
	}
	filter.Nodes, err = query.RespellNodes(inv, filter.Nodes)
	return err
}

// finishPeriod gives the period Slurm's defaults, which depend on the other options. A zero time leaves that end open.
// Afterwards, filter.Until is the first second that is outside the period.
func (o *sacctOptions) finishPeriod() error {
	filter := &o.filter
	hasStart := !filter.Since.IsZero()
	onlyLiveStates := len(o.states) > 0 && !slices.ContainsFunc(o.states, job.State.Ended)
	end := format.FirstTime(filter.Until, o.now)
	switch {
	case hasStart && filter.Until.IsZero() && onlyLiveStates: // "-s R -S 10:00" asks what ran at 10:00.
		filter.Until = filter.Since
	case hasStart || len(filter.Refs) > 0: // Jobs that are named are listed whenever they ran.
	case len(o.states) > 0:
		filter.Since = o.now
	default:
		filter.Since = format.StartOfDay(end)
	}
	if filter.Until.IsZero() {
		return nil
	}
	if filter.Until.Before(filter.Since.Truncate(time.Second)) {
		return fmt.Errorf("the start time, %s, is after the end time, %s; give an earlier --starttime",
			filter.Since.Format(format.ISOTime), filter.Until.Format(format.ISOTime))
	}
	filter.Until = filter.Until.Add(time.Second) // Times are printed in whole seconds, and the end is inclusive.
	return nil
}

// printBatchScripts carries out --batch-script.
func printBatchScripts(inv *command.Invocation, refs []job.Ref) error {
	if len(refs) == 0 {
		return errors.New("--batch-script needs --jobs")
	}
	for _, ref := range refs {
		script, err := api.Script.Do(inv.Ctx, inv.Client, ref)
		if err != nil {
			return query.JobError(err)
		}
		fmt.Fprintf(inv.Stdout, "Batch Script for %s\n%s\n%s\n", ref, dashedLine(), strings.TrimSuffix(script, "\n"))
	}
	return nil
}
