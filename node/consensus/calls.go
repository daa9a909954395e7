package consensus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
)

const (
	callProtocol = "cluster"
	maxCall      = 64 << 10
)

// What one node may ask of another, with or without a leader.
const (
	askView   = "view"
	askPledge = "pledge"
	askEnlist = "enlist"
	askReady  = "ready"
	askRetire = "retire"
	askReach  = "reach"
)

type call struct {
	Ask     string   `json:"ask"`
	Cluster string   `json:"cluster,omitempty"`
	Epoch   uint64   `json:"epoch,omitempty"`
	Term    uint64   `json:"term,omitempty"`
	Replica string   `json:"replica,omitempty"`
	Nodes   []string `json:"nodes,omitempty"` // The ids for askReach.
}

type answer struct {
	Refusal string `json:"refusal,omitempty"`
	View    view   `json:"view"`
	Replica string `json:"replica,omitempty"`
	Reached int    `json:"reached,omitempty"`
}

func (m *Member) call(ctx context.Context, to bus.Peer, c call) (a answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, rpcTimeout)
	defer cancel()
	conn, err := m.bus.Dial(ctx, to, callProtocol)
	if err != nil {
		return a, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := wire.Write(conn, c); err != nil {
		return a, err
	}
	if err := wire.Read(conn, maxCall, &a); err != nil {
		return a, err
	}
	if a.Refusal != "" {
		return a, errors.New(a.Refusal)
	}
	return a, nil
}

func (m *Member) serveCall(conn net.Conn, _ bus.Peer) {
	defer func() { _ = conn.Close() }()
	var c call
	if conn.SetDeadline(time.Now().Add(rpcTimeout)) != nil || wire.Read(conn, maxCall, &c) != nil {
		return
	}
	a, err := m.answer(c)
	if err != nil {
		a.Refusal = err.Error()
	}
	_ = wire.Write(conn, a) // The caller asks again.
}

func (m *Member) answer(c call) (a answer, err error) {
	if c.Ask == askView {
		return answer{View: m.currentView()}, nil
	}
	if c.Ask == askReach {
		a.Reached, err = m.answerReach(c.Nodes)
		return a, err
	}
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	if m.ctx.Err() != nil {
		return a, errors.New("it is stopping")
	}
	switch c.Ask {
	case askPledge:
		err = m.pledge(c.Cluster)
	case askEnlist:
		a.Replica, err = m.enlist(c.Cluster, c.Epoch)
	case askReady:
		if r := m.currentReplica(); r == nil || r.id != c.Replica || !m.config.FSM.Ready() {
			err = errBehind
		}
	case askRetire:
		err = m.retire(c.Replica, c.Term)
	default:
		err = fmt.Errorf("its release does not know %q", c.Ask)
	}
	return a, err
}
