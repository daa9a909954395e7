package pmi

// This file keeps what the ranks have published, as far as this node knows it.
// The caller of every function here must hold the server's lock.

import (
	"bytes"
	"fmt"

	"skerry/job"
)

// maxStoreSize bounds all that a server keeps for its ranks. Beyond it, the step fails.
const maxStoreSize = 2 * MaxExchange

// store has the published data, except for the PMIx data of local ranks, which is in each localRank.
type store struct {
	// pmi1Values is PMI-1's one key-value store, with the puts of all nodes.
	pmi1Values map[string][]byte
	// unsentKeys has those of its keys that were put here, and that other nodes have yet to get.
	unsentKeys map[string]bool
	// remoteData has, by rank, the PMIx data of ranks on other nodes.
	remoteData map[int][]byte
	// size counts the bytes of all published data, including that of local ranks.
	size int
}

func newStore() store {
	return store{
		pmi1Values: map[string][]byte{},
		unsentKeys: map[string]bool{},
		remoteData: map[int][]byte{},
	}
}

// grow counts more bytes against the bound, or returns an error if they do not fit.
func (st *store) grow(bytes int) error {
	if st.size+bytes > maxStoreSize {
		return fmt.Errorf("the ranks have published more than %d MiB", maxStoreSize>>20)
	}
	st.size += bytes
	return nil
}

// put keeps a datum in place of any earlier one with the same key or rank.
func (st *store) put(datum Datum) error {
	if datum.isPMI1() {
		return replaceValue(st, st.pmi1Values, datum.Key, datum)
	}
	// A rank's data only grows at its end. A fence that has waited at the coordinator may bring less than a get already
	// did.
	known, isKnown := st.remoteData[datum.Rank]
	if isKnown && bytes.HasPrefix(known, datum.Value) {
		return nil
	}
	return replaceValue(st, st.remoteData, datum.Rank, datum)
}

// replaceValue sets an element of one of the store's maps, and counts the change in size.
func replaceValue[Key comparable](st *store, values map[Key][]byte, key Key, datum Datum) error {
	growth := datum.size()
	if old, exists := values[key]; exists {
		growth = len(datum.Value) - len(old)
	}
	if err := st.grow(growth); err != nil {
		return err
	}
	values[key] = datum.Value
	return nil
}

// committedData is what a PMIx rank has published, in the library's own encoding. Each commit adds to its end.
type committedData struct {
	forLocal  []byte // Ranks on the same node get this part.
	forRemote []byte // Ranks on other nodes get this one.
}

// size is 0 for nil.
func (d *committedData) size() int {
	if d == nil {
		return 0
	}
	return len(d.forLocal) + len(d.forRemote)
}

// commit adds to the PMIx data of a local rank, and answers those who wait for it.
func (s *Server) commit(rank int, added committedData) error {
	if err := s.store.grow(added.size()); err != nil {
		return err
	}
	local := s.localRanks[rank]
	if local.committed == nil {
		local.committed = &committedData{}
	}
	local.committed.forLocal = append(local.committed.forLocal, added.forLocal...)
	local.committed.forRemote = append(local.committed.forRemote, added.forRemote...)
	local.hasUnsentData = true
	s.retryGets(rank)
	s.answerDataRequest(rank)
	return nil
}

// dataOf returns the PMIx data of any rank, as the ranks on this node are to see it.
func (s *Server) dataOf(rank int) (data []byte, found bool) {
	if local := s.localRanks[rank]; local != nil && local.committed != nil {
		return local.committed.forLocal, true
	}
	data, found = s.store.remoteData[rank]
	return data, found
}

// storeFromCoordinator keeps data that has come from the coordinator, and answers the gets that wait for it.
func (s *Server) storeFromCoordinator(data ...Datum) {
	for _, datum := range data {
		if !datum.isPMI1() && s.isLocal(datum.Rank) { // A fence also brings back what this node sent.
			continue
		}
		if err := s.store.put(datum); err != nil {
			s.fail(s.localAlloc().Ranks[0], job.Exit{Code: 1}, "cannot be served: "+err.Error())
			return
		}
		if !datum.isPMI1() {
			s.retryGets(datum.Rank)
		}
	}
}
