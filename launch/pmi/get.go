package pmi

// This file serves the PMIx gets that have to wait, because a rank has yet to commit a key or is on another node.
// The caller of every function here must hold the server's lock.

import (
	"bytes"
	"slices"
	"time"
)

const (
	// maxGetsPerRank bounds the gets that wait at once for the data of one rank.
	maxGetsPerRank = 4096
	// missingKeyTimeout is how long a get with no timeout of its own waits for a key that a rank has left out of its
	// commits so far. Most likely the key never comes, as with that of a network which the rank's node lacks.
	missingKeyTimeout = 2 * time.Second
	// requestInterval is how often another node is asked again for such a key.
	requestInterval = 100 * time.Millisecond
)

// pendingGet is a client's request for the data of a rank.
type pendingGet struct {
	client *client
	rank   int
	// key is what the data must contain. If it is empty, any data will do.
	key string
	// refresh says that what this node already has of a remote rank is not enough.
	refresh bool
	// timeout is zero if the client gave none.
	timeout time.Duration
	// reply is called exactly once, with one of PMIx's statuses.
	reply func(status int32)
	timer *time.Timer
}

// getTable says who waits for whose data. Each map is keyed by the rank that has the data.
type getTable struct {
	pending map[int][]*pendingGet
	// requested has the remote ranks whose data the coordinator has been asked for, or soon will be.
	requested map[int]bool
	// requestedByCoordinator has the local ranks whose data the coordinator waits for.
	requestedByCoordinator map[int]bool
}

func newGetTable() getTable {
	return getTable{
		pending:                map[int][]*pendingGet{},
		requested:              map[int]bool{},
		requestedByCoordinator: map[int]bool{},
	}
}

// startGet replies to a get at once if it can, and otherwise leaves it pending.
func (s *Server) startGet(get *pendingGet) error {
	if get.client.pendingRequests >= maxPendingRequests || len(s.gets.pending[get.rank]) >= maxGetsPerRank {
		return errTooManyPending
	}
	get.client.pendingRequests++
	s.gets.pending[get.rank] = append(s.gets.pending[get.rank], get)
	if get.timeout > 0 {
		get.timer = s.afterLocked(get.timeout, func() { s.finishGet(get, statusTimeout) })
	}
	if needsFreshData := get.refresh && !s.isLocal(get.rank); needsFreshData {
		s.ensureTimeout(get)
	} else if s.tryGet(get) {
		return nil
	}
	s.requestData(get.rank)
	return nil
}

// tryGet replies to a get if there is nothing more to wait for, and reports whether it has.
func (s *Server) tryGet(get *pendingGet) bool {
	data, hasCommitted := s.dataOf(get.rank)
	if hasCommitted && containsKey(data, get.key) {
		s.finishGet(get, statusSuccess)
		return true
	}
	if local := s.localRanks[get.rank]; local != nil && local.exit != nil {
		s.finishGet(get, statusNotFound)
		return true
	}
	// A rank's first commit is waited for without a bound, since the rank may only be slow to start.
	if hasCommitted || get.refresh {
		s.ensureTimeout(get)
	}
	return false
}

// containsKey searches a rank's data for the encoded name of a key, since values have too many types to be parsed.
// If some value happens to contain that name, a get is only answered sooner.
func containsKey(data []byte, key string) bool {
	var name encoder
	name.field().text(key)
	return key == "" || bytes.Contains(data, name.data)
}

// ensureTimeout gives missingKeyTimeout to a get that has no timeout yet.
func (s *Server) ensureTimeout(get *pendingGet) {
	if get.timer == nil {
		get.timer = s.afterLocked(missingKeyTimeout, func() { s.finishGet(get, s.statusWithoutWaiting(get.rank)) })
	}
}

// statusWithoutWaiting is the status of a get that waits no longer. On success the client is sent all of the rank's
// data, and finds out for itself whether its key is there.
func (s *Server) statusWithoutWaiting(rank int) int32 {
	if data, _ := s.dataOf(rank); len(data) > 0 {
		return statusSuccess
	}
	return statusNotFound
}

// finishGet replies to a get, unless that has been done.
func (s *Server) finishGet(get *pendingGet, status int32) {
	pending := s.gets.pending
	index := slices.Index(pending[get.rank], get)
	if index < 0 {
		return
	}
	pending[get.rank] = slices.Delete(pending[get.rank], index, index+1)
	if len(pending[get.rank]) == 0 {
		delete(pending, get.rank)
	}
	if get.timer != nil {
		get.timer.Stop()
	}
	get.client.pendingRequests--
	get.reply(status)
}

// retryGets follows any news of a rank. If gets still wait for a remote rank, its node is asked again after a pause.
func (s *Server) retryGets(rank int) {
	for _, get := range slices.Clone(s.gets.pending[rank]) {
		s.tryGet(get)
	}
	if !s.needsRequest(rank) {
		return
	}
	s.gets.requested[rank] = true
	s.afterLocked(requestInterval, func() {
		delete(s.gets.requested, rank)
		s.requestData(rank)
	})
}

// needsRequest reports whether gets wait for a remote rank whose data is not already on its way.
func (s *Server) needsRequest(rank int) bool {
	return len(s.gets.pending[rank]) > 0 && !s.isLocal(rank) && !s.gets.requested[rank]
}

// requestData asks the coordinator for the data of a rank, if that is needed.
func (s *Server) requestData(rank int) {
	if s.needsRequest(rank) {
		s.gets.requested[rank] = true
		s.config.Send(Message{DataRequest: &rank})
	}
}

func (s *Server) handleDataReply(datum Datum) {
	delete(s.gets.requested, datum.Rank)
	s.storeFromCoordinator(datum)
}

// handleDataRequest takes another node's request for the data of a local rank.
func (s *Server) handleDataRequest(rank int) {
	if s.isLocal(rank) {
		s.gets.requestedByCoordinator[rank] = true
		s.answerDataRequest(rank)
	}
}

// answerDataRequest sends the coordinator the data that it waits for, once the rank has committed some, or has exited
// and so never will.
func (s *Server) answerDataRequest(rank int) {
	local := s.localRanks[rank]
	canAnswer := local.committed != nil || local.exit != nil
	if !s.gets.requestedByCoordinator[rank] || !canAnswer {
		return
	}
	delete(s.gets.requestedByCoordinator, rank)
	datum := &Datum{Rank: rank}
	if local.committed != nil {
		datum.Value = local.committed.forRemote
	}
	s.config.Send(Message{DataReply: datum})
}
