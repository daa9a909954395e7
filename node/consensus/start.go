package consensus

import (
	"context"
	"fmt"
	"net/netip"

	"skerry/bus"
	"skerry/gossip"
	"skerry/node/consensus/datadir"
)

// Start joins the cluster, or founds it when that is safe. It does not wait for a leader.
func Start(config Config) (*Member, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	dir, err := datadir.Open(config.Dir)
	if err != nil {
		return nil, err
	}
	if dir.IdentityDamage != nil {
		config.Log.Error("this node's identity was restored from its spare copy",
			"file", dir.IdentityPath(), "error", dir.IdentityDamage)
	}
	m := &Member{
		config:            config,
		intervals:         intervalsFor(config.Timeout),
		log:               config.Log,
		dir:               dir,
		terms:             make(chan *Term),
		failed:            make(chan error, 1),
		soloMeta:          gossip.Meta{Version: config.Version, Format: config.Format, MayVote: true},
		otherClusterNodes: map[string]otherClusterNode{},
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.raftLog = m.newRaftLog()
	m.SetGrace(config.Grace)
	if err := m.start(); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// start brings the parts up, each after those that it needs.
func (m *Member) start() error {
	alone := len(m.config.Secret) == 0
	if err := m.dir.Prepare(alone); err != nil {
		return err
	}
	self := m.dir.Identity()
	m.info = clusterInfo{Cluster: self.Cluster, Epoch: self.Epoch, Replicas: self.Replicas}

	if err := m.openBus(self); err != nil {
		return err
	}
	if !alone {
		if err := m.startGossip(self); err != nil {
			return err
		}
	}
	m.bus.Handle(raftProtocol, m.serveRaft)
	m.bus.Handle(hubProtocol, m.serveHub)
	if m.dir.HasReplica() {
		m.lifecycleMu.Lock()
		err := m.openReplica()
		m.lifecycleMu.Unlock()
		if err != nil {
			return err
		}
	}
	m.bus.Handle(callProtocol, m.serveCall)
	if err := m.startClient(); err != nil {
		return err
	}

	m.workers.Go(m.keepReconciling)
	m.workers.Go(m.refreshInfoOnConnect)
	m.workers.Go(m.foundCluster)
	m.workers.Go(m.maintainReplica)
	if !alone {
		m.bus.Handle(summaryProtocol, m.serveSummary)
		m.workers.Go(m.watchSeeds)
	}
	return nil
}

func (m *Member) openBus(self datadir.Identity) error {
	var err error
	m.bus, err = bus.Listen(bus.Config{
		Secret: m.config.Secret,
		ID:     self.ID,
		Name:   m.config.Name,
		Addr:   m.config.Listen,
	})
	if err != nil {
		return err
	}
	m.bus.SetCluster(self.Cluster)
	return nil
}

func (m *Member) startGossip(self datadir.Identity) error {
	var network netip.Prefix
	var err error
	if m.config.Network != "" {
		network, err = netip.ParsePrefix(m.config.Network)
		if err != nil {
			return fmt.Errorf("the network %q is not like 10.1.0.0/16", m.config.Network)
		}
	}
	m.gossip, err = gossip.Start(gossip.Config{
		Bus:     m.bus,
		Seeds:   m.config.Peers,
		Port:    m.config.Port,
		Network: network,
		Meta: gossip.Meta{
			Version:    m.config.Version,
			Format:     m.config.Format,
			MayVote:    m.config.Voter,
			LastResort: m.config.LastResort,
			Cluster:    self.Cluster,
			Epoch:      self.Epoch,
			ReplicaID:  m.dir.ReplicaID(),
		},
		OnChange:      m.changes.Notify,
		OnMessage:     m.learnEncoded,
		ProbeInterval: m.intervals.gossipProbe,
		Log:           m.log,
	})
	if err != nil {
		return err
	}
	m.gossip.SetExtraSeeds(peersOf(self.Replicas))
	return nil
}

// startClient begins to look for the leader, and subscribes to what that publishes for this package.
func (m *Member) startClient() error {
	m.client = bus.NewClientWithLogger(m.dialLeader, m.log)
	err := m.client.Subscribe(infoSubject, func(data []byte, _ func([]byte)) { m.learnEncoded(data) })
	if err != nil {
		return err
	}
	return m.client.Subscribe(forgetSubject, func(name []byte, _ func([]byte)) { m.forgetMember(string(name)) })
}
