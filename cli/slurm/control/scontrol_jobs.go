package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// This file has scontrol's subcommands for jobs, other than show and update.

// controlJobs carries out hold, release, requeue, suspend and their kin.
func (s *scontrol) controlJobs(verb api.Verb, args []string) error {
	filter, err := parseJobArgs(args)
	if err != nil {
		return err
	}
	if len(filter.Refs) == 0 && len(filter.Names) == 0 {
		return fmt.Errorf("%s needs job ids, as in: scontrol %s 42", verb, verb)
	}
	narrowToOwnElement(s.inv, filter.Refs, args)
	outliveOwnJob(s.inv)
	changed, err := api.Control.Do(s.inv.Ctx, s.inv.Client, api.JobControl{Verb: verb, Filter: filter})
	if err != nil {
		return query.JobError(err)
	}
	return printFailures(s.inv, changed.Failures)
}

// parseJobArgs reads arguments such as "7,8_2", "JobId=9" and "Name=fit".
func parseJobArgs(args []string) (api.JobFilter, error) {
	var filter api.JobFilter
	for _, arg := range args {
		ids := arg
		if key, value, hasValue := strings.Cut(arg, "="); hasValue {
			switch strings.ToLower(key) {
			case "name", "jobname":
				filter.Names = append(filter.Names, value)
				continue
			case "job", "jobid":
				ids = value
			}
		}
		refs, err := job.ParseRefs(ids)
		if err != nil {
			return api.JobFilter{}, err
		}
		filter.Refs = append(filter.Refs, refs...)
	}
	return filter, nil
}

// top puts jobs at the head of the queue.
func (s *scontrol) top(args []string) error {
	if len(args) == 0 {
		return errors.New("top needs job ids, as in: scontrol top 42")
	}
	return s.updateJobs([]string{"JobId=" + strings.Join(args, ","), "Priority=TOP"})
}

// notify carries out "notify JOB WORD...".
func (s *scontrol) notify(args []string) error {
	if len(args) < 2 {
		return errors.New("notify needs a job and a message, as in: scontrol notify 42 the disk is full")
	}
	ref, err := job.ParseRef(args[0])
	if err != nil {
		return err
	}
	ref.Step = nil // The message is for the whole job.
	refs := []job.Ref{ref}
	narrowToOwnElement(s.inv, refs, args[:1])
	changed, err := api.Notify.Do(s.inv.Ctx, s.inv.Client, api.Message{Job: refs[0], Text: strings.Join(args[1:], " ")})
	if err != nil {
		return query.JobError(err)
	}
	return printFailures(s.inv, changed.Failures)
}

// listCompleting lists the jobs that have ended and are still being cleaned up, with the nodes that are not done.
func (s *scontrol) listCompleting([]string) error {
	rows, err := s.loadJobRows(api.JobFilter{States: []job.State{job.Completing}})
	if err != nil {
		return err
	}
	isReleased := func(alloc job.NodeAlloc) bool { return alloc.Released }
	for _, row := range rows {
		unreleased := slices.DeleteFunc(slices.Clone(row.Allocation), isReleased)
		completingFor := max(0, row.Now.Sub(row.Ended))
		fmt.Fprintf(s.inv.Stdout, "JobId=%d EndTime=%s CompletingTime=%s Nodes(COMPLETING)=%s\n", row.ID,
			row.FormatTime(row.Ended, "Unknown"), format.Clock(completingFor), topology.Compress(unreleased.Nodes()))
	}
	return nil
}

// waitForJob returns once a job has started.
func (s *scontrol) waitForJob(args []string) error {
	ref, err := job.ParseRef(strings.Join(args, " "))
	if err != nil {
		return err
	}
	_, err = api.Await.Do(s.inv.Ctx, s.inv.Client, api.Awaited{Job: ref.ID, Until: api.Started})
	return query.JobError(err)
}

// writeBatchScript carries out "write batch_script JOB [FILE|-]".
func (s *scontrol) writeBatchScript(args []string) error {
	if len(args) < 2 || len(args) > 3 || !option.IsKeyword(args[0], "batch_script", 0) {
		return errors.New("the one thing to write is: batch_script JOB [FILE|-]")
	}
	ref, err := job.ParseRef(args[1])
	if err != nil {
		return err
	}
	script, err := api.Script.Do(s.inv.Ctx, s.inv.Client, ref)
	if err != nil {
		return query.JobError(err)
	}
	path := "slurm-" + ref.String() + ".sh"
	if len(args) == 3 {
		path = args[2]
	}
	if path == "-" {
		return s.inv.Print(script)
	}
	if err := userfile.WriteScript(path, script); err != nil {
		return err
	}
	return s.inform(fmt.Sprintf("batch script for job %s written to %s", ref, path))
}
