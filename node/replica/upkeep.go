package replica

// This file looks after the history file in the background, and reports what is wrong with it.

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/node/consensus"
	"skerry/node/history"
)

const (
	// upkeepInterval is the time between two rounds of flushing, filling the gap and pruning.
	upkeepInterval = time.Second
	// pruneInterval is the longest time between two prunings.
	pruneInterval = time.Hour
	// firstVerifyAfter keeps the first reading of the whole file from competing with a restart's replay of the log.
	firstVerifyAfter = 3 * time.Second
	// verifyInterval is the time between two readings of the whole file.
	verifyInterval = 24 * time.Hour
	// roundsBeforeAbandoning is for how many rounds on end all other replicas must lack a gap before it is given up.
	// One round is too few, since they may merely be a moment behind.
	roundsBeforeAbandoning = 3
	// lossShownFor is how long `skerry status` tells of rows that were given up.
	lossShownFor = 7 * 24 * time.Hour
)

// KeepHistory serves rows to other replicas, and looks after this one's history until ctx ends. Each second it
// flushes, fills any gap from other replicas, and prunes if that is due. A goroutine of its own verifies the file.
func (r *Replica) KeepHistory(ctx context.Context, member *consensus.Member) {
	member.Bus().Handle(historyProtocol, r.serveRows)
	for r.History() == nil { // The node is not a replica yet, and may never become one.
		if !wake.After(ctx, upkeepInterval) {
			return
		}
	}
	u := &upkeep{
		replica: r,
		store:   r.History(),
		member:  member,
	}

	var verifier sync.WaitGroup
	defer verifier.Wait()
	verifier.Go(func() { u.verifyPeriodically(ctx) })

	for wake.After(ctx, upkeepInterval) {
		if u.flush() {
			u.closeGap(ctx)
			u.pruneIfDue()
		}
	}
}

// upkeep is what KeepHistory remembers from one round to the next. Only its goroutine changes the fields.
type upkeep struct {
	replica *Replica
	store   *history.Store
	member  *consensus.Member

	roundsLackedByAll int // For this many rounds on end, no other replica has had the gap's rows.
	rows, scripts     pruning
}

// pruning is when the old rows, or the old scripts, were last all removed.
type pruning struct {
	finishedAt time.Time
	retention  time.Duration // This is the period that was kept.
}

func (u *upkeep) verifyPeriodically(ctx context.Context) {
	for pause := firstVerifyAfter; wake.After(ctx, pause); pause = verifyInterval {
		_ = u.store.Verify(ctx) // The next flush acts on damage, and logs it.
	}
}

// flush reports whether history could be written. It logs only the first of a series of failures.
func (u *upkeep) flush() (ok bool) {
	err := u.store.Flush()
	failedBefore := u.replica.flushFailed.Swap(err != nil)
	if err != nil && !failedBefore {
		u.replica.log.Error("history is not being saved; free some space on this disk", "error", err)
	}
	return err == nil
}

// closeGap fills any gap from the other replicas, or abandons it once it is clear that none of them can help.
// Only the leader abandons a gap. The others then copy what it has, so that all end up with the same rows.
func (u *upkeep) closeGap(ctx context.Context) {
	if lackedByAll := fillGap(ctx, u.member, u.store); !lackedByAll {
		u.roundsLackedByAll = 0
		return
	}
	u.roundsLackedByAll++
	isOnlyReplica := len(u.member.OtherReplicas()) == 0
	cannotBeFilled := isOnlyReplica || u.roundsLackedByAll >= roundsBeforeAbandoning
	if cannotBeFilled && u.isLeader() {
		u.abandonGap(ctx)
	}
}

// abandonGap collects what is left of the gap on every replica, and gives up on the rest.
func (u *upkeep) abandonGap(ctx context.Context) {
	gap := u.store.Gap()
	if err := copySurvivingRows(ctx, u.member, gap, u.store); err != nil {
		return // A replica that did not answer may have some of the rows, so the next round asks again.
	}
	log := u.replica.log
	log.Warn("no replica has all these rows of history, so some may be lost", "after", gap.After, "last", gap.Last)
	if err := u.store.Abandon(gap); err != nil {
		log.Error("closing the gap in history", "error", err)
	}
}

// pruneIfDue removes one batch of the jobs that are older than the settings keep, and one of the old scripts.
func (u *upkeep) pruneIfDue() {
	retention, inForceAt := u.replica.retention()
	if u.isLeader() {
		inForceAt = time.Now() // The leader's settings are the latest.
	}
	if inForceAt.IsZero() {
		return
	}
	err := u.scripts.runIfDue(u.store.PruneScripts, history.ScriptRetention(retention), inForceAt)
	if retention > 0 {
		err = errors.Join(err, u.rows.runIfDue(u.store.Prune, retention, inForceAt))
	}
	if err != nil {
		u.replica.log.Error("pruning history", "error", err)
	}
}

// runIfDue has prune remove a batch of what is older than the retention. It stays due until none is left.
func (p *pruning) runIfDue(prune func(time.Time) (bool, error), retention time.Duration, inForceAt time.Time) error {
	isDue := retention != p.retention || time.Since(p.finishedAt) > min(retention, pruneInterval)
	if !isDue {
		return nil
	}
	more, err := prune(inForceAt.Add(-retention))
	if !more {
		p.finishedAt = time.Now()
		p.retention = retention
	}
	return err
}

func (u *upkeep) isLeader() bool {
	leader, _ := u.member.Leader()
	return leader.ID == u.member.ID()
}

// retention returns how long the settings keep ended jobs, which is zero for no limit, and the latest time at which
// that is known to have been in force. A replica that replays its log, or lags, may hold a period that has since been
// made longer, so it must count back from that time and not from now.
func (r *Replica) retention() (period time.Duration, inForceAt time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.Settings == nil {
		return 0, time.Time{}
	}
	return r.state.Settings.KeepHistory, r.lastEntryAt
}

// Problems says what is wrong with this replica's history, for `skerry status`. Node is this node's name.
func (r *Replica) Problems(node string) []string {
	store := r.History()
	if store == nil {
		return nil
	}
	var problems []string
	if r.flushFailed.Load() {
		const format = "%s cannot write %s, and keeps ended jobs in memory meanwhile; free some space on that disk"
		problems = append(problems, fmt.Sprintf(format, node, historyPath(r.dir)))
	}
	if !store.Gap().Empty() {
		const format = "%s lacks a part of the history of ended jobs, and is fetching it; " +
			"if this lasts, start the nodes that hold the state, or delete those that are gone"
		problems = append(problems, fmt.Sprintf(format, node))
	}
	if abandonedAt := store.AbandonedAt(); time.Since(abandonedAt) < lossShownFor {
		const format = "the history on %s was damaged or lost, and no node had a whole copy, " +
			"so sacct may lack jobs that ended before %s; all that could be read was kept, and the disk needs a check"
		problems = append(problems, fmt.Sprintf(format, node, abandonedAt.Format("2006-01-02T15:04")))
	}
	return problems
}
