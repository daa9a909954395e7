package pmi

// This file decodes each PMIx request, acts on it, and encodes its reply.
// An error from a function here ends the client's connection, and fails the step.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// These are the commands that are known. Any other is answered as not supported.
const (
	commandJobInfo          = 0
	commandAbort            = 1
	commandCommit           = 2
	commandFence            = 3
	commandGet              = 4
	commandFinalize         = 5
	commandPublish          = 6
	commandLookup           = 7
	commandSpawn            = 9
	commandRegisterEvents   = 13
	commandDeregisterEvents = 14
	commandJobControl       = 18
	commandConstructGroup   = 24
	commandDestructGroup    = 28
	commandRefresh          = 33
)

// The scope of committed data says whether it is for ranks on the same node, or on others.
const (
	scopeLocal  = 1
	scopeRemote = 2
)

// wildcardRank stands for every rank, in a list of processes.
const wildcardRank = 0xfffffffe

// answerPMIx serves one request. It holds s.mu for every function below but answerJobInfo.
func (s *Server) answerPMIx(r pmixRequest) error {
	command := r.field().uint8()
	if r.err != nil {
		return r.err
	}
	if command == commandJobInfo {
		return s.answerJobInfo(r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch command {
	case commandAbort:
		code := int32(r.field().uint32())
		s.abort(r.client, int(code))
		r.replyStatus(statusSuccess)
	case commandCommit:
		return s.answerCommit(r)
	case commandFence:
		return s.answerFence(r, "fence", func([]int, uint32) { r.replyStatus(statusSuccess) })
	case commandConstructGroup:
		kind := fmt.Sprintf("group %.256q", r.field().text())
		return s.answerFence(r, kind, func(members []int, id uint32) { r.reply(s.encodeGroup(members, id)) })
	case commandGet:
		return s.answerGet(r)
	case commandRefresh:
		return s.answerRefresh(r)
	case commandJobControl:
		return s.answerJobControl(r)
	case commandFinalize:
		s.finalize(r.client)
		r.replyStatus(statusSuccess)
	case commandRegisterEvents, commandDestructGroup: // The server sends no events, and keeps nothing of a group.
		r.replyStatus(statusSuccess)
	case commandSpawn:
		s.refuseForMpirun(r, "MPI_Comm_spawn")
	case commandPublish, commandLookup:
		s.refuseForMpirun(r, "publishing or looking up a name")
	case commandDeregisterEvents: // The client expects no reply.
	default:
		r.replyStatus(statusNotSupported)
	}
	return r.err
}

// refuseForMpirun refuses a request that only mpirun serves. It tells the user once, since the library's own message
// names no remedy.
func (s *Server) refuseForMpirun(r pmixRequest, what string) {
	if !s.toldOfMpirun {
		s.toldOfMpirun = true
		s.config.Notify(what + " is not supported under srun; start the program with mpirun")
	}
	r.replyStatus(statusNotSupported)
}

// answerJobInfo may wait for the user's file system.
func (s *Server) answerJobInfo(r pmixRequest) error {
	info, err := s.jobInfo()
	if err != nil {
		return err
	}
	r.reply(info)
	return nil
}

// answerCommit reads a blob for each scope. The server never looks inside them.
func (s *Server) answerCommit(r pmixRequest) error {
	var added committedData
	for len(r.data) > 0 && r.err == nil {
		scope := r.field().uint8()
		r.field().uint8() // This is the kind of the nested buffer.
		blob := r.blob()
		switch scope {
		case scopeLocal:
			added.forLocal = append(added.forLocal, blob...)
		case scopeRemote:
			added.forRemote = append(added.forRemote, blob...)
		}
	}
	if r.err != nil {
		return r.err
	}
	if err := s.commit(r.client.rank, added); err != nil {
		return err
	}
	r.replyStatus(statusSuccess)
	return nil
}

// answerFence serves any request that waits for a list of members. It calls reply when they have all made it.
func (s *Server) answerFence(r pmixRequest, kind string, reply func(members []int, id uint32)) error {
	members, isValid := s.readMembers(r)
	if r.err != nil {
		return r.err
	}
	if !isValid {
		r.replyStatus(statusNotSupported)
		return nil
	}
	return s.enterFence(fenceRequest{
		client:     r.client,
		kind:       kind,
		members:    members,
		onComplete: func(id uint32) { reply(members, id) },
		timeout:    r.directives().timeout,
		onTimeout:  func() { r.replyStatus(statusTimeout) },
	})
}

// readMembers reads a list of processes, and returns their ranks in rising order, or nil if they are all ranks.
// The list is not valid if it reaches beyond the step, or leaves out the rank that sent it.
func (s *Server) readMembers(r pmixRequest) (members []int, isValid bool) {
	hasWildcard := false
	isWithinStep := true
	r.list(func() {
		namespace := r.text()
		rank := int(r.uint32())
		if rank == wildcardRank {
			hasWildcard = true
		}
		isUnknownRank := rank != wildcardRank && rank >= s.size
		if namespace != s.config.Name || isUnknownRank {
			isWithinStep = false
		}
		members = append(members, rank)
	})
	slices.Sort(members)
	members = slices.Compact(members)
	if hasWildcard || len(members) == 0 || len(members) == s.size {
		return nil, isWithinStep
	}
	return members, isWithinStep && slices.Contains(members, r.client.rank)
}

// encodeGroup returns the reply to the construction of a group: its members, and then its context id.
func (s *Server) encodeGroup(members []int, id uint32) []byte {
	if members == nil {
		for rank := range s.size {
			members = append(members, rank)
		}
	}
	e := encodeStatus(statusSuccess)
	e.field().size(len(members))
	e.uint32(uint32(len(members)))
	for _, rank := range members {
		e.process(s.config.Name, rank)
	}
	e.field().size(int(id))
	return e.data
}

// answerGet replies with all that a rank has committed, and the client picks out its key.
func (s *Server) answerGet(r pmixRequest) error {
	namespace := r.field().text()
	rank := int(r.field().uint32())
	if r.err != nil {
		return r.err
	}
	directives := r.directives()
	// The key is empty if the client sends none, or if it follows directives that cannot be skipped.
	key := r.field().text()

	reply := func(status int32) { s.replyToGet(r, rank, status) }
	isLaunchersKey := strings.HasPrefix(key, "pmix") // No rank ever commits such a key, so it is not waited for.
	switch {
	case namespace != s.config.Name || rank >= s.size:
		reply(statusNotFound)
		return nil
	case directives.noWait || isLaunchersKey:
		reply(s.statusWithoutWaiting(rank))
		return nil
	default:
		return s.startGet(&pendingGet{
			client:  r.client,
			rank:    rank,
			key:     key,
			refresh: directives.refresh,
			timeout: directives.timeout,
			reply:   reply,
		})
	}
}

// replyToGet sends the status and, on success, one blob with the rank's name and its data.
func (s *Server) replyToGet(r pmixRequest, rank int, status int32) {
	if status != statusSuccess {
		r.replyStatus(status)
		return
	}
	data, _ := s.dataOf(rank)
	var owner encoder
	owner.field().process(s.config.Name, rank)
	head := encodeStatus(statusSuccess)
	head.field().size(len(owner.data) + len(data))
	r.reply(head.data, owner.data, data)
}

// answerRefresh serves PMIx 5's form of a get with PMIX_GET_REFRESH_CACHE. It always reports success, with whatever
// the rank has committed.
func (s *Server) answerRefresh(r pmixRequest) error {
	namespace := r.field().text()
	rank := int(r.field().uint32())
	if r.err != nil {
		return r.err
	}
	if namespace != s.config.Name || rank >= s.size { // This asks for the job info, which never changes.
		r.replyStatus(statusSuccess)
		return nil
	}
	return s.startGet(&pendingGet{
		client:  r.client,
		rank:    rank,
		refresh: true,
		reply: func(int32) {
			data, _ := s.dataOf(rank)
			r.reply(encodeStatus(statusSuccess).data, data)
		},
	})
}

// answerJobControl serves only the requests to delete files at the end, which Open MPI makes for its shared memory.
func (s *Server) answerJobControl(r pmixRequest) error {
	s.readMembers(r) // The processes to act on are of no interest.
	status := int32(statusNotSupported)
	for _, path := range r.directives().cleanupPaths {
		if s.deleteAtClose(path) {
			status = statusSuccess
		}
	}
	if r.err != nil && !errors.Is(r.err, errUnknownType) {
		return r.err
	}
	r.replyStatus(status)
	return nil
}
