package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/node/consensus"
	"skerry/node/history"
	"skerry/node/state"
)

const (
	historyProtocol = "history"
	maxRowsFrame    = 1 << 30
	fetchTimeout    = 30 * time.Second
	pruneEvery      = time.Hour
	verifyEvery     = 24 * time.Hour
	// lackRounds is how often all others must lack a gap, since they may merely be a moment behind.
	lackRounds = 3
	// lossShownFor is how long `skerry status` tells of rows that were given up.
	lossShownFor = 7 * 24 * time.Hour
)

// rowsWanted is one replica's request to another.
type rowsWanted struct {
	history.Range
	Remnants bool `json:"remnants,omitzero"` // A part of the range is welcome too.
}

// fetched answers a rowsWanted.
type fetched struct {
	Rows    []state.Row   `json:"rows,omitzero"`
	Covered history.Range `json:"covered,omitzero"`
	Lacks   bool          `json:"lacks,omitzero"`
}

// KeepHistory flushes history each second, verifies it, fills its gap from other replicas, and prunes it,
// until ctx ends.
func (r *Replica) KeepHistory(ctx context.Context, member *consensus.Member) {
	member.Bus().Handle(historyProtocol, r.serveRows)
	for r.history.Load() == nil {
		if !wake.After(ctx, time.Second) {
			return
		}
	}
	store := r.history.Load()
	var verifying sync.WaitGroup
	defer verifying.Wait()
	verifying.Go(func() {
		for ctx.Err() == nil {
			_ = store.Verify(ctx) // The next flush acts on damage, and logs it.
			wake.After(ctx, verifyEvery)
		}
	})
	var pruned time.Time
	var kept time.Duration
	lacked := 0
	for wake.After(ctx, time.Second) {
		err := store.Flush()
		if before := r.unsaved.Swap(err != nil); err != nil && !before {
			r.log.Error("history is not being saved; free some space on this disk", "error", err)
		}
		if err != nil {
			continue
		}
		if fillGap(ctx, member, store) {
			lacked = 0
		} else {
			lacked++
		}
		if lacked >= lackRounds || lacked > 0 && len(member.OtherReplicas()) == 0 {
			r.abandonGap(ctx, member, store)
		}
		keep, asOf := r.keepHistory()
		if leader, _ := member.Leader(); leader.ID == member.ID() {
			asOf = time.Now()
		}
		if keep > 0 && !asOf.IsZero() && (keep != kept || time.Since(pruned) > min(keep, pruneEvery)) {
			more, err := store.Prune(asOf.Add(-keep))
			if err != nil {
				r.log.Error("pruning history", "error", err)
			}
			if !more {
				pruned = time.Now()
				kept = keep
			}
		}
	}
}

// keepHistory is the period in the settings, and the latest time at which it is known to have been in force.
// A replica that replays its log, or lags, may hold a period that has since been made longer.
func (r *Replica) keepHistory() (keep time.Duration, asOf time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.Settings == nil {
		return 0, time.Time{}
	}
	return r.state.Settings.KeepHistory, r.lastEntryAt
}

// Problems says what is wrong with the history on the node of this name.
func (r *Replica) Problems(node string) (problems []string) {
	store := r.history.Load()
	if store == nil {
		return nil
	}
	if r.unsaved.Load() {
		problems = append(problems, fmt.Sprintf("%s cannot write %s, and keeps ended jobs in memory meanwhile; "+
			"free some space on that disk", node, historyPath(r.dir)))
	}
	if !store.Gap().Empty() {
		problems = append(problems, node+" lacks a part of the history of ended jobs, and is fetching it; "+
			"if this lasts, start the nodes that hold the state, or delete those that are gone")
	}
	if at := store.Abandoned(); time.Since(at) < lossShownFor {
		problems = append(problems, fmt.Sprintf("the history on %s was damaged or lost, and no node had a whole copy, "+
			"so sacct may lack jobs that ended before %s; all that could be read was kept, and the disk needs a check",
			node, at.Format("2006-01-02T15:04")))
	}
	return problems
}

var errLacks = errors.New("that replica lacks the rows too")

// fillGap copies any gap from another replica. It reports false if each of them says that it lacks the rows too.
func fillGap(ctx context.Context, member *consensus.Member, store *history.Store) bool {
	hope := store.Gap().Empty()
	for _, peer := range member.OtherReplicas() {
		err := copyRows(ctx, member.Bus(), peer, rowsWanted{Range: store.Gap()}, store)
		hope = hope || !errors.Is(err, errLacks)
	}
	return hope
}

// abandonGap gathers what is left of the gap on every replica. Only the leader does, and the others then copy from it.
func (r *Replica) abandonGap(ctx context.Context, member *consensus.Member, store *history.Store) {
	if leader, _ := member.Leader(); leader.ID != member.ID() {
		return
	}
	gap := store.Gap()
	for _, peer := range member.OtherReplicas() {
		err := copyRows(ctx, member.Bus(), peer, rowsWanted{Range: gap, Remnants: true}, store)
		if err != nil && !errors.Is(err, errLacks) { // An earlier release gives no remnants.
			return
		}
	}
	r.log.Warn("no replica has all these rows of history, so some may be lost", "after", gap.After, "last", gap.Last)
	if err := store.Abandon(gap); err != nil {
		r.log.Error("closing the gap in history", "error", err)
	}
}

// copyRows adds what another replica has of a range to the store, page by page.
func copyRows(ctx context.Context, b *bus.Bus, peer bus.Peer, want rowsWanted, store *history.Store) error {
	for !want.Empty() {
		answer, err := fetchRows(ctx, b, peer, want)
		if err != nil {
			return err
		}
		if answer.Lacks {
			return errLacks
		}
		want.After = answer.Covered.Last
		if want.Remnants {
			answer.Covered = history.Range{}
		}
		if err := store.Fill(answer.Rows, answer.Covered); err != nil {
			return err
		}
	}
	return nil
}

func fetchRows(ctx context.Context, b *bus.Bus, peer bus.Peer, want rowsWanted) (fetched, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var answer fetched
	conn, err := b.Dial(ctx, peer, historyProtocol)
	if err != nil {
		return answer, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := wire.Write(conn, want); err != nil {
		return answer, err
	}
	err = wire.Read(conn, maxRowsFrame, &answer)
	return answer, err
}

func (r *Replica) serveRows(conn net.Conn, _ bus.Peer) {
	defer conn.Close()
	var want rowsWanted
	if conn.SetDeadline(time.Now().Add(fetchTimeout)) != nil || wire.Read(conn, 1<<10, &want) != nil {
		return
	}
	answer := fetched{Lacks: true}
	if store := r.history.Load(); store != nil {
		read := store.Rows
		if want.Remnants {
			read = store.Remnants
		}
		var err error
		answer.Rows, answer.Covered, err = read(want.Range)
		answer.Lacks = errors.Is(err, history.ErrIncomplete)
		if err != nil && !answer.Lacks {
			return // The other side would give up rows that this one may have, so it is left to ask again.
		}
	}
	_ = wire.Write(conn, answer) // The other side asks again.
}
