package notify

// This file writes the text of a notice. It asks the leader as the job's owner, so that the work counts as theirs.

import (
	"context"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/forward"
	"skerry/node/protocol"
	"skerry/node/report"
	"skerry/node/state"
)

// compose returns a whole mail, or the JSON document of a post.
func (n *Notifier) compose(ctx context.Context, notice *state.Notice) ([]byte, error) {
	if notice.Queue().Problems {
		return report.ProblemPost(n.settings().Cluster, notice.Problem, notice.Skipped), nil
	}
	isPost := notice.Queue().Posts
	to := report.Recipient{Owner: notice.User.Name, Address: notice.Address}
	if notice.Skipped > 0 {
		skipped := report.Skipped{
			Cluster: n.settings().Cluster,
			Count:   notice.Skipped,
			First:   notice.FirstSkipped,
			Last:    notice.Label,
		}
		if isPost {
			return skipped.Post(), nil
		}
		return []byte(skipped.Mail(to)), nil
	}
	about, err := n.subjectOf(ctx, notice)
	if err != nil {
		return nil, err
	}
	if !isPost {
		return []byte(about.Mail(notice.Event, to)), nil
	}
	var errorOutput *report.ErrorOutput
	if failed := about.Failed(); failed != nil && notice.Event == job.MailEnded {
		errorOutput = report.NewErrorOutput(failed, n.config.ErrorTail(ctx, failed))
	}
	return about.Post(notice.Event, errorOutput), nil
}

// subjectOf finds the job or the array of a notice, as it is now.
func (n *Notifier) subjectOf(ctx context.Context, notice *state.Notice) (*report.Subject, error) {
	asOwner := protocol.Call{User: notice.User}
	about := new(report.Subject)
	addPage := func(page api.Explained) error {
		if notice.Queue().Posts { // A channel has other readers than the owner.
			for i, j := range page.Jobs {
				page.Jobs[i] = j.Public()
			}
		}
		return about.AddPage(page)
	}
	if notice.WholeArray {
		err := forward.AskInPages(ctx, n.config.Leader, asOwner, api.Why, job.Ref{ID: notice.Array}, addPage)
		if err != nil && !api.Is(err, api.UnknownJob) {
			return nil, err
		}
	}
	if about.First == nil {
		record, err := n.recordOf(ctx, notice)
		if err != nil {
			return nil, err
		}
		alone := api.JobList{Now: n.config.Now(), Cluster: n.settings().Cluster, Jobs: []*job.Job{record}}
		_ = addPage(api.Explained{JobList: alone}) // It never fails.
	}
	if filter, needed := about.EarlierRuns(); needed && notice.Event == job.MailEnded {
		// If this fails, the message gives no advice.
		_ = forward.AskInPages(ctx, n.config.Leader, asOwner, api.History, filter, func(page api.HistoryPage) error {
			about.AddEarlierRuns(page.JobList)
			return nil
		})
	}
	return about, nil
}

// recordOf finds a notice's run in the state or in history. If both have dropped it, the notice's own facts must do.
func (n *Notifier) recordOf(ctx context.Context, notice *state.Notice) (record *job.Job, err error) {
	n.config.ReadState(func(current *state.State) { record = current.Job(notice.Run.Job) })
	if record != nil && record.Run() == notice.Run {
		return record, nil
	}
	record = &job.Job{
		ID:      notice.Run.Job,
		User:    notice.User,
		State:   notice.State,
		Request: job.Request{Name: notice.Name},
	}
	runs := api.HistoryFilter{
		JobFilter:  api.JobFilter{Refs: []job.Ref{{ID: notice.Run.Job}}, Steps: true},
		Duplicates: true,
	}
	asOwner := protocol.Call{User: notice.User}
	err = forward.AskInPages(ctx, n.config.Leader, asOwner, api.History, runs, func(page api.HistoryPage) error {
		for _, j := range page.Jobs {
			if j.Run() == notice.Run {
				record = j
			}
		}
		return nil
	})
	return record, err
}
