package consensus

// This file has the calls that one node makes straight to another. They work with or without a leader.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/internal/wire"
)

// callTimeout bounds a call from its dial to its reply.
const callTimeout = 3 * time.Second

// errNotCaughtUp means that a replica cannot yet vote or lead.
var errNotCaughtUp = errors.New("it has not caught up")

// method says what a request asks for.
type method string

const (
	// methodInfo returns the node's Info. It also serves as a ping.
	methodInfo method = "view"
	// methodPledge binds a founder to the Cluster that is being founded.
	methodPledge method = "pledge"
	// methodCreateReplica has the node hold a replica of the Cluster and Epoch, and returns its ReplicaID.
	methodCreateReplica method = "enlist"
	// methodCheckReady fails unless the replica with that ReplicaID could lead.
	methodCheckReady method = "ready"
	// methodDeleteReplica has the node delete the replica with that ReplicaID, at the word of the leader of that Term.
	methodDeleteReplica method = "retire"
	// methodCountReachable has the node ping the nodes with those NodeIDs, and returns how many are Reachable.
	methodCountReachable method = "reach"
)

// request is a call. Each method uses only the fields that its comment names.
type request struct {
	Method    method        `json:"ask"`
	Cluster   string        `json:"cluster,omitempty"`
	Epoch     uint64        `json:"epoch,omitempty"`
	Term      uint64        `json:"term,omitempty"`
	ReplicaID raft.ServerID `json:"replica,omitempty"`
	NodeIDs   []string      `json:"nodes,omitempty"`
}

// reply is the outcome of a request.
type reply struct {
	Error     string        `json:"refusal,omitempty"`
	Info      clusterInfo   `json:"view"`
	ReplicaID raft.ServerID `json:"replica,omitempty"`
	Reachable int           `json:"reached,omitempty"`
}

// call fails both if the node does not reply and if it refuses.
func (m *Member) call(ctx context.Context, to bus.Peer, req request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var rep reply
	if err := m.bus.Call(ctx, to, callProtocol, req, maxFrameSize, &rep); err != nil {
		return reply{}, err
	}
	if rep.Error != "" {
		return reply{}, errors.New(rep.Error)
	}
	return rep, nil
}

// ping checks that this node can connect to another, and that the other's daemon runs.
func (m *Member) ping(ctx context.Context, to bus.Peer) error {
	_, err := m.call(ctx, to, request{Method: methodInfo})
	return err
}

// serveOneRequest reads a request, writes the reply that handle returns, and closes the connection. It reports no
// failure, since the caller asks again.
func serveOneRequest[Request, Reply any](conn net.Conn, handle func(Request) Reply) {
	defer conn.Close()
	var req Request
	if err := wire.ReadWithin(conn, callTimeout, maxFrameSize, &req); err != nil {
		return
	}
	rep := handle(req)
	if err := conn.SetWriteDeadline(time.Now().Add(callTimeout)); err != nil {
		return
	}
	_ = wire.Write(conn, rep)
}

func (m *Member) serveCall(conn net.Conn, _ bus.Peer) {
	serveOneRequest(conn, func(req request) reply {
		rep, err := m.handleRequest(req)
		if err != nil {
			rep.Error = err.Error()
		}
		return rep
	})
}

func (m *Member) handleRequest(req request) (reply, error) {
	// These two must not wait for lifecycleMu, which may be held for as long as a snapshot takes to load.
	switch req.Method {
	case methodInfo:
		return reply{Info: m.currentInfo()}, nil
	case methodCountReachable:
		reachable, err := m.countReachable(req.NodeIDs)
		return reply{Reachable: reachable}, err
	}

	m.lifecycleMu.Lock()
	defer m.lifecycleMu.Unlock()
	if m.ctx.Err() != nil {
		return reply{}, errors.New("it is stopping")
	}
	switch req.Method {
	case methodPledge:
		return reply{}, m.pledge(req.Cluster)
	case methodCreateReplica:
		id, err := m.createReplica(req.Cluster, req.Epoch)
		return reply{ReplicaID: id}, err
	case methodCheckReady:
		return reply{}, m.checkReady(req.ReplicaID)
	case methodDeleteReplica:
		return reply{}, m.deleteReplica(req.ReplicaID, req.Term)
	default:
		return reply{}, fmt.Errorf("its release does not know %q", req.Method)
	}
}

func (m *Member) checkReady(id raft.ServerID) error {
	r := m.currentReplica()
	if r == nil || r.raft.ID() != id || !m.config.FSM.Ready() {
		return errNotCaughtUp
	}
	return nil
}
