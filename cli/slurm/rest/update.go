package rest

// This file has the routes that change or cancel a job.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"skerry/cli/slurm/control"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/parse"
	"skerry/job"
	"skerry/node/api"
)

// updateFields has the key of `scontrol update` for each field.
func updateFields() []field {
	return []field{
		{"name", text, "JobName"},
		{"account", text, "Account"},
		{"qos", text, "QOS"},
		{"wckey", anyText, "WCKey"},
		{"comment", anyText, "Comment"},
		{"mail_type", mailTypes, "MailType"},
		{"mail_user", text, "MailUser"},
		{"current_working_directory", directory, "WorkDir"},
		{"standard_input", filePattern, "StdIn"},
		{"standard_output", filePattern, "StdOut"},
		{"standard_error", filePattern, "StdErr"},
		{"dependency", anyText, "Dependency"},
		{"begin_time", moment, "StartTime"},
		{"deadline", moment, "Deadline"},
		{"time_limit", minutes, "TimeLimit"},
		{"time_minimum", count, "TimeMin"},
		{"nice", integer, "Nice"},
		{"priority", amount, "Priority"},
		{"requeue", yesOrNo, "Requeue"},
		{"nodes", text, "NumNodes"},
		{"tasks", count, "NumTasks"},
		{"tasks_per_node", count, "TasksPerNode"},
		{"cpus_per_task", count, "CPUsPerTask"},
		{"minimum_cpus", count, "NumCPUs"},
		{"minimum_cpus_per_node", count, "MinCPUsNode"},
		{"memory_per_node", amount, "MinMemoryNode"},
		{"memory_per_cpu", count, "MinMemoryCPU"},
		{"tres_per_node", text, "Gres"},
		{"licenses", anyText, "Licenses"},
		{"partition", text, "Partition"},
		{"reservation", anyText, "ReservationName"},
		{"constraints", anyText, "Features"},
		{"required_nodes", hosts, "ReqNodeList"},
		{"excluded_nodes", hosts, "ExcNodeList"},
		{"required_switches", count, "Switches"},
	}
}

func updateJob(c *call) error {
	c.warnOfParameters()
	ref, err := c.jobOfPath()
	if err != nil {
		return err
	}
	description, err := c.readBody()
	if err != nil {
		return err
	}
	hold, err := description.take("hold", boolean)
	if err != nil {
		return err
	}
	keys, err := c.keysOfUpdate(description)
	switch {
	case err != nil:
		return err
	case len(keys) == 0 && hold == "":
		return errors.New("the body changes nothing; give hold, or some of " + namesOf(updateFields()))
	case len(keys) > 0:
		// This comes first, so that a job does not start between its release and its change.
		if err := c.checkChanged(control.UpdateRemotely(c.inv, ref, keys)); err != nil {
			return err
		}
	}
	if hold != "" {
		request := api.JobControl{Filter: api.JobFilter{Refs: []job.Ref{ref}}, Verb: api.Unhold}
		if hold == "true" {
			request.Verb = api.Hold
		}
		if err := c.checkChanged(api.Control.Do(c.inv.Ctx, c.inv.Client, request)); err != nil {
			return err
		}
	}
	// Slurm leaves these empty too.
	return c.out.Write(document.Object{"results": nil, "job_id": "", "step_id": "", "job_submit_user_msg": ""})
}

// keysOfUpdate refuses a field that bears on the job, but can be given only when it is submitted.
func (c *call) keysOfUpdate(description fields) ([]string, error) {
	if err := cmp.Or(c.checkOwner(description), joinNodes(description), spreadFlags(description)); err != nil {
		return nil, err
	}
	table := updateFields()
	others := description.notIn(table)
	for _, name := range others {
		if hasField(submitFields(), name) {
			return nil, fmt.Errorf("%s: it cannot be changed; submit the job again", name)
		}
	}
	c.warnOfFields(others)
	given, err := description.translate(table)
	var keys []string
	for _, key := range given {
		keys = append(keys, key.Name+"="+key.Value)
	}
	return keys, err
}

// checkChanged returns the error of a call on jobs, or else its first failure.
func (c *call) checkChanged(changed api.Changed, err error) error {
	if err != nil || len(changed.Failures) == 0 {
		return err
	}
	if changed.Count > 0 {
		c.warnf("", "the change was made to %s all the same", job.Counted(changed.Count, "other job"))
	}
	return changed.Failures[0]
}

func cancelJob(c *call) error {
	c.warnOfParameters("signal", "flags")
	ref, err := c.jobOfPath()
	if err != nil {
		return err
	}
	cancellation := api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{ref}}}
	if signal := c.parameter("signal"); signal != "" {
		cancellation.Signal, err = parse.Signal(signal)
		if err != nil {
			return fmt.Errorf("signal: %w", err)
		}
	}
	for _, flag := range parse.SplitList(strings.ToUpper(c.parameter("flags"))) {
		switch flag {
		case "BATCH_JOB":
			cancellation.Batch = true
		case "FULL_JOB":
			cancellation.Full = true
		default:
			return fmt.Errorf("flags: %.40q is not supported; there are BATCH_JOB and FULL_JOB", flag)
		}
	}
	if cancellation.Signal == int(syscall.SIGKILL) && !cancellation.Batch && !cancellation.Full && ref.Step == nil {
		cancellation.Signal = 0 // It is Slurm's default, and gives the job its usual time to end.
	}
	changed, err := api.Cancel.Do(c.inv.Ctx, c.inv.Client, cancellation)
	// Clients cancel jobs that may have ended long ago, and Slurm tells them of success.
	changed.Failures = slices.DeleteFunc(changed.Failures, func(failure *api.Error) bool {
		if failure.Code == api.UnknownJob {
			c.warnf("", "%s", failure.Message)
		}
		return failure.Code == api.UnknownJob
	})
	if err := c.checkChanged(changed, err); err != nil {
		return err
	}
	return c.out.Write(nil)
}
