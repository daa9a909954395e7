package leader

// This file answers the web page's search, from the state's lists and history's catalog.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
)

// scanHistory walks through all the batches of a scan.
func scanHistory(store History, scan history.Scan) error {
	for {
		next, err := store.Scan(scan)
		if err != nil || next == 0 {
			return err
		}
		scan.Before = next
	}
}

func (c *Core) search(now time.Time, call *activeCall, request *api.JobSearch) {
	const maxStates = 32
	isTooLong := len(request.Text)+len(request.Node) > api.MaxSearchText || len(request.States) > maxStates
	if isTooLong || request.Limit < 1 || request.Limit > api.MaxFound || request.From.Live < 0 {
		call.fail(invalid("a search takes up to %d bytes of text, and finds 1 to %d jobs at a time",
			api.MaxSearchText, api.MaxFound))
		return
	}
	c.planner.afterQuickPass(now, func(now time.Time) {
		s := newSearch(request, now)
		booked := c.state.Booked()
		pending := c.state.Pending()
		reasons := c.planner.waits
		call.Respond(func(store History) protocol.Reply {
			s.addLive(booked, pending, reasons)
			if err := s.addEnded(store); err != nil {
				return failure(err)
			}
			s.found.Jobs = call.briefViews(s.found.Jobs, reasons)
			return call.encode(s.found)
		})
	})
}

func (call *activeCall) briefViews(jobs []*job.Job, reasons waits) []*job.Job {
	views := make([]*job.Job, len(jobs))
	for i, j := range jobs {
		views[i] = call.viewOf(j, &api.JobFilter{Brief: true}, reasons)
	}
	return views
}

// search is one page of a search, while it is being filled.
type search struct {
	*api.JobSearch
	// ref is set if the text reads as an id. Otherwise lowerText is looked for within names.
	ref       *job.Ref
	lowerText string
	// These are the period in Unix nanoseconds.
	since int64
	until int64

	found api.FoundJobs
}

func newSearch(request *api.JobSearch, now time.Time) *search {
	s := &search{JobSearch: request, lowerText: strings.ToLower(request.Text), found: api.FoundJobs{Now: now}}
	if ref, err := job.ParseRef(request.Text); err == nil {
		s.ref = &ref
	}
	s.since = nanosecondsOf(request.Period.Since)
	s.until = nanosecondsOf(cmp.Or(request.Period.Until, now))
	return s
}

// nanosecondsOf is UnixNano for any time. One that it cannot express becomes the nearest that it can.
func nanosecondsOf(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

// mayMatch leaves the node, and the elements of an array, to its caller.
func (s *search) mayMatch(h *history.Heading) bool {
	switch {
	case len(s.States) > 0 && !slices.Contains(s.States, h.State):
		return false
	case s.User != "" && h.User != s.User, s.Account != "" && h.Account != s.Account:
		return false
	case !s.Period.Until.IsZero() && h.Submitted > s.until, h.Ended != 0 && h.Ended < s.since:
		return false
	case s.ref != nil:
		return h.ID == s.ref.ID || h.ArrayID == s.ref.ID && h.ArrayID != 0 || s.isWholeName(h)
	}
	return strings.Contains(strings.ToLower(h.Name), s.lowerText) ||
		strings.Contains(strings.ToLower(h.User), s.lowerText)
}

func (s *search) isWholeName(h *history.Heading) bool { return h.Name == s.Text || h.User == s.Text }

// narrow returns the part of a job that the search's id names, or nil.
func (s *search) narrow(h *history.Heading, j *job.Job) *job.Job {
	if s.ref == nil || s.isWholeName(h) {
		return j
	}
	return s.ref.Select(j)
}

// pick returns what matches of some live jobs.
func (s *search) pick(jobs []*job.Job) (picked []*job.Job, elements int) {
	for _, j := range jobs {
		heading := history.HeadingOf(j)
		if j.State.Ended() || !s.mayMatch(&heading) || s.Node != "" && j.Allocation.On(s.Node) == nil {
			continue
		}
		if part := s.narrow(&heading, j); part != nil {
			picked = append(picked, part)
			elements += part.Elements()
		}
	}
	return picked, elements
}

func (s *search) addLive(booked, pending []*job.Job, reasons waits) {
	var running, waiting []*job.Job
	running, s.found.Running = s.pick(booked)
	waiting, s.found.Waiting = s.pick(pending)
	if s.From.BeforeRow != 0 {
		return
	}
	slices.Reverse(running)
	live := slices.Concat(running, inQueueOrder(waiting, reasons))
	live = live[min(s.From.Live, len(live)):]
	if len(live) > s.Limit {
		live = live[:s.Limit]
		s.found.Next = &api.SearchPlace{Live: s.From.Live + s.Limit}
	}
	s.found.Jobs = slices.Clone(live)
}

// inQueueOrder sorts waiting jobs that are in the order of their ids, with the highest priority first.
func inQueueOrder(waiting []*job.Job, reasons waits) []*job.Job {
	type ranked struct {
		priority int64
		index    int
	}
	ranks := make([]ranked, len(waiting))
	waitOf := reasons.reader()
	for i, j := range waiting {
		ranks[i] = ranked{priority: waitOf(j.ID).Priority, index: i}
	}
	slices.SortFunc(ranks, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.index, b.index))
	})
	sorted := make([]*job.Job, len(waiting))
	for i, rank := range ranks {
		sorted[i] = waiting[rank.index]
	}
	return sorted
}

// addEnded fills the page from history, and looks for one more job to tell whether another page follows.
func (s *search) addEnded(store History) error {
	wantsOnlyLive := len(s.States) > 0 && !slices.ContainsFunc(s.States, job.State.Ended)
	if s.found.Next != nil || wantsOnlyLive {
		return nil
	}
	isListed := map[job.ID]bool{} // A job may have ended since the state's lists were taken.
	for _, j := range s.found.Jobs {
		isListed[j.ID] = true
	}
	visit := func(summary *history.Summary, read func() (*job.Job, error)) (bool, error) {
		if summary.Rerun || !s.mayMatch(&summary.Heading) || s.Node != "" && !summary.RanOn(s.Node) {
			return true, nil
		}
		if isListed[summary.ID] || s.ref != nil && !s.isWholeName(&summary.Heading) && !mayName(*s.ref, summary) {
			return true, nil
		}
		j, err := read()
		if err != nil {
			return false, err
		}
		j = s.narrow(&summary.Heading, j)
		switch {
		case j == nil:
		case len(s.found.Jobs) == s.Limit:
			s.found.Next = &api.SearchPlace{BeforeRow: summary.Row + 1}
		default:
			s.found.Jobs = append(s.found.Jobs, j)
		}
		return s.found.Next == nil, nil
	}
	return scanHistory(store, history.Scan{Before: s.From.BeforeRow, Since: s.Period.Since, Visit: visit})
}

// mayName reports whether a reference can name a row of its array, or any part of one.
func mayName(ref job.Ref, summary *history.Summary) bool {
	return len(ref.Indexes) == 0 || summary.IsShared || ref.Indexes.Has(summary.Index)
}
