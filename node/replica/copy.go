package replica

// This file copies rows of history between replicas, for one that has a gap. It holds both ends of the protocol:
// each connection carries one rowsRequest and one rowBatch.

import (
	"context"
	"errors"
	"net"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/consensus"
	"skerry/node/history"
	"skerry/node/state"
)

const (
	historyProtocol = "history"
	// fetchTimeout bounds one request with its reply, at both ends.
	fetchTimeout = 30 * time.Second

	maxRequestSize = 1 << 10
	// maxBatchSize is far above the usual batch, since a batch also holds any rows that a full disk keeps in memory.
	maxBatchSize = 1 << 30
)

// rowsRequest asks another replica for the first rows of a range.
type rowsRequest struct {
	history.Range
	// Surviving asks for whatever is left of the range. Without it, a replica that lacks any part sends no rows.
	Surviving bool `json:"remnants,omitzero"`
}

// rowBatch is the reply to a rowsRequest. A backup holds its history in the same form.
type rowBatch struct {
	Rows []state.Row `json:"rows,omitzero"`
	// Covered is the start of the requested range, as far as Rows goes.
	Covered history.Range `json:"covered,omitzero"`
	// Lacks says that the replica does not have the whole range either.
	Lacks bool `json:"lacks,omitzero"`
}

var errPeerLacksRows = errors.New("that replica lacks the rows too")

// fillGap copies the store's gap, if it has one, from the other replicas. It reports whether there is a gap that
// each of them says it lacks too. A replica that cannot be reached has not said so.
func fillGap(ctx context.Context, member *consensus.Member, store *history.Store) (lackedByAll bool) {
	lackedByAll = !store.Gap().Empty()
	for _, peer := range member.OtherReplicas() {
		// Once one peer has closed the gap, the request is empty and the others are not asked.
		err := copyRows(ctx, member.Bus(), peer, rowsRequest{Range: store.Gap()}, store)
		if !errors.Is(err, errPeerLacksRows) {
			lackedByAll = false
		}
	}
	return lackedByAll
}

// copySurvivingRows adds to the store whatever each of the other replicas has left of a gap.
func copySurvivingRows(ctx context.Context, member *consensus.Member, gap history.Range, store *history.Store) error {
	for _, peer := range member.OtherReplicas() {
		err := copyRows(ctx, member.Bus(), peer, rowsRequest{Range: gap, Surviving: true}, store)
		// An earlier release does not know such a request, and replies that it lacks the range.
		if err != nil && !errors.Is(err, errPeerLacksRows) {
			return err
		}
	}
	return nil
}

// copyRows fetches the requested rows from a peer, a batch at a time, and adds them to the store.
func copyRows(ctx context.Context, b *bus.Bus, peer bus.Peer, request rowsRequest, store *history.Store) error {
	for !request.Empty() {
		batch, err := fetchBatch(ctx, b, peer, request)
		if err != nil {
			return err
		}
		if batch.Lacks {
			return errPeerLacksRows
		}
		complete := batch.Covered
		if request.Surviving {
			complete = history.Range{} // Rows may be missing among these, so the gap must not shrink.
		}
		if err := store.Fill(batch.Rows, complete); err != nil {
			return err
		}
		request.After = batch.Covered.Last
	}
	return nil
}

func fetchBatch(ctx context.Context, b *bus.Bus, peer bus.Peer, request rowsRequest) (rowBatch, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var batch rowBatch
	err := b.Call(ctx, peer, historyProtocol, request, maxBatchSize, &batch)
	return batch, err
}

// serveRows answers one rowsRequest. After any failure it only closes the connection, and the peer asks again.
func (r *Replica) serveRows(conn net.Conn, _ bus.Peer) {
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(fetchTimeout)); err != nil {
		return
	}
	var request rowsRequest
	if err := wire.Read(conn, maxRequestSize, &request); err != nil {
		return
	}
	batch, err := r.readBatch(request)
	if err != nil {
		return // A reply of Lacks could make the peer give up rows that this replica has.
	}
	_ = wire.Write(conn, batch)
}

// readBatch makes the reply to a request from this replica's history.
func (r *Replica) readBatch(request rowsRequest) (rowBatch, error) {
	store := r.History()
	if store == nil {
		return rowBatch{Lacks: true}, nil
	}
	read := store.Rows
	if request.Surviving {
		read = store.SurvivingRows
	}
	rows, covered, err := read(request.Range)
	if errors.Is(err, history.ErrIncomplete) {
		return rowBatch{Lacks: true}, nil
	}
	return rowBatch{Rows: rows, Covered: covered}, err
}
