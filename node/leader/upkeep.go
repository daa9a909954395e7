package leader

import (
	"context"
	"net"
	"time"

	"skerry/bus"
	"skerry/job/wake"
	"skerry/job/wire"
	"skerry/node/consensus"
	"skerry/node/history"
	"skerry/node/state"
)

const (
	historyProtocol = "history"
	maxRowsFrame    = 1 << 30
	fetchTimeout    = 30 * time.Second
	pruneEvery      = time.Hour
)

// fetched answers a request for a history.Range.
type fetched struct {
	Rows    []state.Row   `json:"rows,omitzero"`
	Covered history.Range `json:"covered,omitzero"`
	Lacks   bool          `json:"lacks,omitzero"`
}

// KeepHistory flushes history each second, fills its gap from other replicas, and prunes it, until ctx ends.
func (r *Replica) KeepHistory(ctx context.Context, member *consensus.Member) {
	member.Bus().Handle(historyProtocol, r.serveRows)
	var pruned time.Time
	var kept time.Duration
	var failing bool
	for wake.After(ctx, time.Second) {
		store := r.history.Load()
		if store == nil {
			continue
		}
		err := store.Flush()
		if err != nil && !failing {
			r.log.Error("history is not being saved; free some space on this disk", "error", err)
		}
		if failing = err != nil; failing {
			continue
		}
		if !store.Gap().Empty() {
			r.fillGap(ctx, member, store)
		}
		if keep := r.keepHistory(); keep > 0 && (keep != kept || time.Since(pruned) > min(keep, pruneEvery)) {
			more, err := store.Prune(time.Now().Add(-keep))
			if err != nil {
				r.log.Error("pruning history", "error", err)
			}
			if !more {
				pruned, kept = time.Now(), keep
			}
		}
	}
}

func (r *Replica) keepHistory() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.Settings == nil {
		return 0
	}
	return r.state.Settings.KeepHistory
}

func (r *Replica) fillGap(ctx context.Context, member *consensus.Member, store *history.Store) {
	allLack := true
	for _, peer := range member.Replicas() {
		for peer.ID != member.ID() && !store.Gap().Empty() {
			answer, err := fetchRows(ctx, member.Bus(), peer, store.Gap())
			if err == nil && !answer.Lacks {
				err = store.Fill(answer.Rows, answer.Covered)
			}
			if allLack = allLack && answer.Lacks; err != nil || answer.Lacks {
				break
			}
		}
	}
	// Only the leader gives up, and the others then copy what it has.
	if leader, _ := member.Leader(); allLack && leader.ID == member.ID() {
		r.log.Warn("no replica has these rows of history, so they are lost", "after", store.Gap().After, "last", store.Gap().Last)
		if err := store.Abandon(); err != nil {
			r.log.Error("closing the gap in history", "error", err)
		}
	}
}

func fetchRows(ctx context.Context, b *bus.Bus, peer bus.Peer, want history.Range) (answer fetched, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	conn, err := b.Dial(ctx, peer, historyProtocol)
	if err != nil {
		return answer, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = wire.Write(conn, want); err != nil {
		return answer, err
	}
	return answer, wire.Read(conn, maxRowsFrame, &answer)
}

func (r *Replica) serveRows(conn net.Conn, _ bus.Peer) {
	defer conn.Close()
	var want history.Range
	if conn.SetDeadline(time.Now().Add(fetchTimeout)) != nil || wire.Read(conn, 1<<10, &want) != nil {
		return
	}
	answer := fetched{Lacks: true}
	if store := r.history.Load(); store != nil && store.Has(want) {
		rows, covered, err := store.Rows(want)
		answer = fetched{Rows: rows, Covered: covered, Lacks: err != nil}
	}
	_ = wire.Write(conn, answer) // The other side asks again.
}
