package leader

// This file is the leader's part in mail and webhooks, which package notify sends: it checks URLs, commits what became
// of each notice, and tells `skerry why` of those that fail.

import (
	"context"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// checkAddress refuses a value of --mail-user that is a URL which the settings do not allow.
func (c *Core) checkAddress(address string) *api.Error {
	if !job.IsWebhook(address) {
		return nil
	}
	if _, err := c.state.Settings.AllowedWebhook(address); err != nil {
		return invalid("--mail-user: %v; check the URL, or ask an admin to add its prefix there", err)
	}
	return nil
}

// UpdateOutbox commits an update, and calls then with whether it is known to have been applied.
func (c *Core) UpdateOutbox(now time.Time, update *state.OutboxUpdate, then func(applied bool)) {
	if !c.began || !c.state.KeepsNotices() {
		then(false)
		return
	}
	c.propose(now, state.Entry{Notified: update}, func(_ time.Time, effects *state.Effects) { then(effects != nil) })
}

// Leads reports whether this node leads, with a state that has all that earlier leaders committed.
func (c *Candidate) Leads() (leads bool) {
	if d := c.current.Load(); d != nil && d.ctx.Err() == nil {
		c.Replica.Locked(func(*state.State) { leads = d.core.began })
	}
	return leads
}

// UpdateOutbox commits an update if this node leads, and reports whether it is known to have been applied.
func (c *Candidate) UpdateOutbox(ctx context.Context, update *state.OutboxUpdate) bool {
	d := c.current.Load()
	if d == nil {
		return false
	}
	result := make(chan bool, 1)
	d.update(func(now time.Time) { d.core.UpdateOutbox(now, update, func(applied bool) { result <- applied }) })
	select {
	case applied := <-result:
		return applied
	case <-d.ctx.Done():
	case <-ctx.Done():
	}
	return false
}

// undelivered says what has kept the notices about some jobs from their owner, with one item for each kind of failure.
// It reads every notice, so it must be called without the lock.
func undelivered(outbox state.OutboxCopy, ref job.Ref) (all []api.Undelivered) {
	add := func(notice *state.Notice, failure string, givenUp bool) {
		if failure == "" || !notice.IsAbout(ref) {
			return
		}
		item := api.Undelivered{Webhook: notice.Queue().Posts, Failure: failure, GivenUp: givenUp}
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	for _, notice := range outbox.GivenUp {
		add(notice, notice.Failure, true)
	}
	for _, queue := range outbox.Queues {
		failures := map[string]string{} // The posts to one URL wait behind the first of them.
		for _, notice := range queue.Waiting {
			if !queue.ID.Posts || notice.Failure != "" {
				failures[notice.Address] = notice.Failure
			}
			add(notice, failures[notice.Address], false)
		}
	}
	return all
}
