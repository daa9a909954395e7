package pmi

// This file is a node's part in PMIx fences and PMI-1 barriers, both of which it calls fences.
//
// The members on this node enter a fence one by one. When the last has, the server sends the coordinator what they have
// published, and the coordinator's answer completes the fence. A step on one node needs no coordinator.
// The caller of every function here must hold the server's lock.

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
)

const (
	// maxOpenFences bounds the fences that wait at once.
	maxOpenFences = 4096
	// defaultSlowStartDelay is how long a program's first fence may take before the user is told.
	defaultSlowStartDelay = time.Minute
	// barrierKind is the kind of a PMI-1 barrier. All ranks are its members, so this is also its key.
	barrierKind = "barrier"
)

// enterFence has a rank wait for the other members. It returns at once, and the request's callbacks reply later.
func (s *Server) enterFence(request fenceRequest) error {
	c := request.client
	if c.pendingRequests >= maxPendingRequests || s.fences.open >= maxOpenFences {
		return errTooManyPending
	}
	fence := s.fences.next(request)
	fence.entered[c.rank] = request
	c.pendingRequests++
	s.startFenceTimer(fence, request)
	c.hasFenced = true
	s.failIfStuck(fence)

	if len(fence.entered) < len(s.localMembers(fence)) {
		return nil
	}
	if len(s.config.Allocs) == 1 {
		s.fences.completedLocally++
		s.fences.complete(fence, fenceID(s.fences.completedLocally))
		return nil
	}
	return s.sendFence(fence)
}

// startFenceTimer starts the request's timeout. Without one, it watches a program's first fence for a slow start.
func (s *Server) startFenceTimer(fence *openFence, request fenceRequest) {
	startsFirstFence := !request.client.hasFenced && len(fence.entered) == 1
	switch {
	case request.timeout > 0:
		timer := s.afterLocked(request.timeout, func() { s.timeOutFence(fence) })
		fence.timers = append(fence.timers, timer)
	case startsFirstFence:
		timer := s.afterLocked(s.fences.slowStartDelay, func() { s.warnOfSlowStart(fence) })
		fence.timers = append(fence.timers, timer)
	}
}

// localMembers returns the members on this node. The caller must not change the result.
func (s *Server) localMembers(fence *openFence) []int {
	if fence.members == nil {
		return s.localAlloc().Ranks
	}
	return slices.DeleteFunc(slices.Clone(fence.members), func(member int) bool { return !s.isLocal(member) })
}

// sendFence tells the coordinator that all local members have entered.
func (s *Server) sendFence(fence *openFence) error {
	data := s.takeUnsentData(fence)
	if totalSize(data) > MaxExchange {
		return fmt.Errorf("its node would send more than %d MiB at once", MaxExchange>>20)
	}
	var nodes []int
	for _, member := range fence.members {
		nodes = append(nodes, s.nodeOfRank()[member])
	}
	slices.Sort(nodes)
	fence.sent = true
	s.config.Send(Message{Fence: &Fence{
		Key:     fence.key,
		Nodes:   slices.Compact(nodes),
		Members: fence.members,
		Data:    data,
	}})
	return nil
}

// takeUnsentData returns what the local members have published and other nodes lack.
// Only a fence of all ranks reaches every node, so only then does the data count as sent.
func (s *Server) takeUnsentData(fence *openFence) []Datum {
	reachesAllNodes := fence.members == nil
	var data []Datum
	for rank := range fence.entered {
		if member := s.localRanks[rank]; member.hasUnsentData {
			data = append(data, Datum{Rank: rank, Value: member.committed.forRemote})
			member.hasUnsentData = !reachesAllNodes
		}
	}
	if reachesAllNodes {
		for key := range s.store.unsentKeys {
			data = append(data, Datum{Key: key, Value: s.store.pmi1Values[key]})
		}
		clear(s.store.unsentKeys)
	}
	return data
}

// handleCompletedFence takes the coordinator's news that every node has arrived.
func (s *Server) handleCompletedFence(completed *Fence) {
	if fence := s.fences.oldest(completed.Key); fence != nil {
		s.storeFromCoordinator(completed.Data...)
		s.fences.complete(fence, completed.ID)
	}
}

// timeOutFence leaves a fence that the coordinator knows of for the coordinator to decide, since it may have completed
// there already.
func (s *Server) timeOutFence(fence *openFence) {
	if !s.fences.isOpen(fence) {
		return
	}
	if fence.sent {
		s.config.Send(Message{Withdrawal: &Withdrawal{Key: fence.key}})
		return
	}
	s.fences.expire(fence)
}

// handleWithdrawal takes the coordinator's consent to the timeout of this node's oldest fences with a key.
func (s *Server) handleWithdrawal(withdrawal *Withdrawal) {
	if withdrawal.Key == barrierKind { // A barrier cannot time out, so no server has asked for this.
		return
	}
	for range withdrawal.Fences {
		fence := s.fences.oldest(withdrawal.Key)
		if fence == nil {
			return
		}
		s.fences.expire(fence)
	}
}

// warnOfSlowStart tells the user, once, whom a program's first fence is waiting for. The step goes on, because a task
// that lives but never starts the program cannot be told from one that is slow.
func (s *Server) warnOfSlowStart(fence *openFence) {
	if !s.fences.isOpen(fence) || s.fences.warnedOfSlow {
		return
	}
	s.fences.warnedOfSlow = true
	missing := slices.DeleteFunc(slices.Clone(s.localMembers(fence)), fence.hasEntered)
	whom := "ranks on other nodes"
	if len(missing) > 0 {
		whom = "rank " + job.Spans(missing)
	}
	const notice = "MPI_Init on %s has waited %s for %s; every task of the step must start the MPI program"
	s.config.Notify(fmt.Sprintf(notice, s.localAlloc().Node, job.FormatDuration(s.fences.slowStartDelay), whom))
}

// failIfAnyFenceIsStuck follows the news of an exit.
func (s *Server) failIfAnyFenceIsStuck() {
	for key := range s.fences.byKey {
		s.failIfStuck(s.fences.oldest(key))
	}
}

// failIfStuck fails the step if a fence waits for a task that has exited.
func (s *Server) failIfStuck(fence *openFence) {
	fail := func(rank int, exit job.Exit) {
		s.fail(rank, exit, describeExit(exit)+" while the other ranks still wait for it")
	}
	for _, reported := range s.reportedExits {
		if fence.members == nil || slices.Contains(fence.members, reported.Rank) {
			fail(reported.Rank, reported.Exit)
		}
	}
	// The coordinator reports the step's first exit, which is enough to fail a fence of all ranks. It reports a later
	// one only for a fence that it has heard of, so the exits of local members are checked here.
	for _, member := range fence.members {
		local := s.localRanks[member]
		if local != nil && local.exit != nil && !fence.hasEntered(member) {
			fail(member, *local.exit)
		}
	}
}
