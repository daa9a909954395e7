package document

// This file writes the documents about the queue, page by page as the leader sends it.

import (
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// maxRestarts is how often a list that an election has cut short is taken up again.
const maxRestarts = 3

// Queue picks the jobs of a document.
type Queue struct {
	// Filter is what the cluster applies. Its references may name steps.
	Filter api.JobFilter
	// Passes, if set, is a further test.
	Passes func(format.JobRow) bool
	// CheckUnknown, if set, gets those of the references that name no job. Its error comes before any output.
	CheckUnknown func([]job.Ref) error
}

// Jobs writes the document of `squeue --json`.
func (q Queue) Jobs(inv *command.Invocation, w *Writer) error {
	q.Filter.Steps = true // The derived exit code comes from them.
	q.Filter.Estimates = true
	list := w.List("jobs")
	nodes := &nodeIndex{}
	now, err := q.each(inv, w, func(row format.JobRow) error { return list.Add(describeJob(row, nodes)) })
	if err != nil {
		return err
	}
	return list.End(Object{"last_update": Time(now), "last_backfill": Set(0)})
}

// Steps writes the document of the jobs' running steps.
func (q Queue) Steps(inv *command.Invocation, w *Writer) error {
	q.Filter.Steps = true
	list := w.List("steps")
	selection := query.NewSelection(q.Filter.Refs)
	now, err := q.each(inv, w, func(row format.JobRow) error {
		for _, step := range selection.RunningSteps(row) {
			if err := list.Add(describeStep(step)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return list.End(Object{"last_update": Time(now)})
}

// States writes the document that has only ids and states, with an item for each element of an array.
func (q Queue) States(inv *command.Invocation, w *Writer) error {
	list := w.List("jobs")
	_, err := q.each(inv, w, func(row format.JobRow) error {
		for element := range format.SortedElements([]format.JobRow{row}, nil) {
			if err := list.Add(Object{"job_id": element.DisplayID(), "state": jobState(element.Job)}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return list.End(nil)
}

// each visits the jobs in the order of their ids, and returns the cluster's time. What has been written cannot be
// taken back, so after an election it goes on from the last id.
func (q Queue) each(inv *command.Invocation, w *Writer, visit func(format.JobRow) error) (time.Time, error) {
	var formatter *format.Formatter
	var lastID job.ID
	for restarts := 0; ; restarts++ {
		writtenUpTo := lastID
		err := api.Jobs.EachPage(inv.Ctx, inv.Client, query.WholeJobs(q.Filter), func(page api.JobList) error {
			if formatter == nil {
				if q.CheckUnknown != nil {
					if err := q.CheckUnknown(page.Unknown); err != nil {
						return err
					}
				}
				formatter = query.JobFormatter(inv, page)
				formatter.MaxIndexesLength = 0
				w.Meta.Cluster = page.Cluster
			}
			for _, j := range page.Jobs {
				row := formatter.Row(j)
				if j.ID <= writtenUpTo || q.Passes != nil && !q.Passes(row) {
					continue
				}
				lastID = j.ID
				if err := visit(row); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil {
			return formatter.Now, nil
		}
		wasCutShort := formatter != nil && api.Is(err, api.Unreachable)
		if !wasCutShort || restarts == maxRestarts {
			return time.Time{}, err
		}
	}
}
