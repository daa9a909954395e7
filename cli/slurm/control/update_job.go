package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/query"
	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/node/api"
)

// updateJobs carries out "scontrol update JobId=JOBS KEY=VALUE...". The keys are in update_job_keys.go.
func (s *scontrol) updateJobs(args []string) error {
	change, err := readJobChange(s.inv, args)
	if err != nil {
		return err
	}
	changed, err := change.apply(s.inv)
	if err != nil {
		return err
	}
	pickedByName := len(change.update.Filter.Names) > 0
	if pickedByName && changed.Count == 0 && len(changed.Failures) == 0 {
		return fmt.Errorf("no job of yours is named %.40q", *change.name)
	}
	return printFailures(s.inv, changed.Failures)
}

// UpdateRemotely is "scontrol update" for a caller on another machine, and looks at no file. So the keys must name no
// host file, and their paths must be absolute where they are directories, and pass userfile.CheckLiteral.
func UpdateRemotely(inv *command.Invocation, ref job.Ref, keys []string) (api.Changed, error) {
	change, err := readJobChange(inv, append([]string{"JobId=" + ref.String()}, keys...))
	if err != nil {
		return api.Changed{}, err
	}
	change.isRemote = true
	return change.apply(inv)
}

// apply makes the calls, and adds up their replies.
func (c *jobChange) apply(inv *command.Invocation) (all api.Changed, err error) {
	updates, err := c.updates(inv)
	if err != nil {
		return all, err
	}
	for _, update := range updates {
		changed, err := api.Update.Do(inv.Ctx, inv.Client, update)
		if err != nil {
			return all, query.JobError(err)
		}
		all.Count += changed.Count
		all.Failures = append(all.Failures, changed.Failures...)
	}
	return all, nil
}

// readJobChange applies the keys, and works out which jobs they are for.
func readJobChange(inv *command.Invocation, args []string) (*jobChange, error) {
	change := &jobChange{}
	if err := change.keys(inv.Now).Apply(args); err != nil {
		return nil, err
	}
	filter := &change.update.Filter
	switch {
	case len(args) < 2:
		return nil, errors.New("No changes specified; add one such as TimeLimit=30")
	case len(filter.Refs) > 0:
		change.update.Name = change.name
	case change.name != nil:
		filter.Names = []string{*change.name}
	default:
		return nil, errors.New("say which jobs to update with JobId= or JobName=")
	}
	if change.update.Throttle == nil { // Only a whole array has a throttle, so with one the array is meant.
		narrowToOwnElement(inv, filter.Refs, args)
	}
	return change, nil
}

// updates returns the calls to make. That is one for all the jobs or, if a part of their shape or files is to change,
// one for each.
func (c *jobChange) updates(inv *command.Invocation) ([]api.JobUpdate, error) {
	if len(c.shapeEdits) == 0 && len(c.fileEdits) == 0 {
		return []api.JobUpdate{c.update}, nil
	}
	list, err := query.Jobs(inv, c.update.Filter)
	if err != nil {
		return nil, err
	}
	if len(list.Unknown) > 0 {
		return nil, query.ErrUnknownJob
	}
	// Of an array, the elements that have ended are not meant. If all have, the cluster gets to say so.
	jobs := slices.DeleteFunc(slices.Clone(list.Jobs), func(j *job.Job) bool { return j.State.Ended() })
	if len(jobs) == 0 {
		jobs = list.Jobs
	}
	var updates []api.JobUpdate
	for _, j := range jobs {
		update, err := c.updateFor(inv, j)
		if err != nil {
			return nil, err
		}
		updates = append(updates, update)
	}
	return updates, nil
}

// updateFor makes the call for one job. It edits the job j, which must be the caller's own copy.
func (c *jobChange) updateFor(inv *command.Invocation, j *job.Job) (api.JobUpdate, error) {
	update := c.update
	update.Filter = api.JobFilter{Refs: []job.Ref{refTo(j)}}
	if len(c.shapeEdits) > 0 {
		if err := c.editShape(inv, j.Request.EditShape()); err != nil {
			return api.JobUpdate{}, err
		}
		update.Shape = j.Request.Shape()
	}
	if len(c.fileEdits) > 0 {
		if err := c.editFiles(inv, j); err != nil {
			return api.JobUpdate{}, err
		}
		update.Files = &j.Request.Files
	}
	return update, nil
}

func (c *jobChange) editShape(inv *command.Invocation, shape *job.Shape) error {
	for _, edit := range c.shapeEdits {
		if err := edit(shape); err != nil {
			return err
		}
	}
	return query.RespellShape(inv, shape)
}

// editFiles changes a job's files, and then expands and checks them as sbatch would.
func (c *jobChange) editFiles(inv *command.Invocation, j *job.Job) error {
	request := &j.Request
	for _, edit := range c.fileEdits {
		if err := edit(&request.Files); err != nil {
			return err
		}
	}
	if c.isRemote {
		return nil
	}
	if c.update.WorkDir != nil { // Relative names start from the new directory.
		request.WorkDir = *c.update.WorkDir
	}
	if err := userfile.ExpandPaths(request, inv.Warnf); err != nil {
		return err
	}
	scriptPath, _, _ := strings.Cut(request.Command, " ")
	script := userfile.Source{Role: "the script itself", Path: scriptPath}
	return userfile.CheckOutputs(*request, j.Array, inv.Getenv("USER"), script)
}
