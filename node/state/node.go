package state

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/sched"
	"skerry/topology"
)

const (
	// maxFaults is how many launches in a row may fail for a node's own reasons before it is drained.
	maxFaults = 3
	// recoverySkip moves job ids past any that were given out and then lost with the majority.
	recoverySkip = 100_000
)

// Node is a machine that has joined.
type Node struct {
	Joined   `json:"joined"`
	JoinedAt time.Time `json:"joined_at"`
	Epoch    uint64    `json:"epoch,omitzero"`    // In which it last joined.
	HadGPUs  int       `json:"had_gpus,omitzero"` // The most that it has detected since an admin last resumed it.
	// OffGPUs has the current indexes of the drained GPUs, and GPUDrains says who took each out, and why.
	// From format 2 on, both follow from DrainedGPUs.
	OffGPUs     []int              `json:"off_gpus,omitzero"`
	GPUDrains   map[int]api.Notice `json:"gpu_drains,omitzero"`
	DrainedGPUs []GPUDrain         `json:"drained_gpus,omitzero" format:"2"`
	Faults      int                `json:"faults,omitzero"`
	// ClockOffset is how far its clock is ahead of the leader's, if that is more than seconds.
	ClockOffset time.Duration `json:"clock_offset,omitzero"`
	// Lost is set from a silence of NodeTimeout until it joins again.
	Lost  *api.Notice `json:"lost,omitzero"`
	Down  *api.Notice `json:"down,omitzero"` // By an admin, like Drain until resumed.
	Drain *api.Notice `json:"drain,omitzero"`
	// PathFault is a recent path that jobs could not use here. It keeps only those jobs off the node.
	PathFault *api.PathFault `json:"path_fault,omitzero" format:"2"`
	// Outages is when it was out of service, and OutSince the start of one that goes on.
	Outages  []api.Outage `json:"outages,omitzero" format:"2"`
	OutSince time.Time    `json:"out_since,omitzero" format:"2"`

	// The rest follows from the machine and the settings.
	Settings     config.Node       `json:"-"`
	Hardware     topology.Hardware `json:"-"`
	Island       string            `json:"-"`
	Switch       int               `json:"-"`
	BadOverrides string            `json:"-"` // Why the settings do not suit the machine.
}

// Unavailable says why the record keeps work off the node, or nothing.
func (n *Node) Unavailable() string {
	switch {
	case n.Down != nil:
		return "down: " + n.Down.Reason
	case n.Lost != nil:
		return "down: " + n.Lost.Reason
	case n.Drain != nil:
		return "drained: " + n.Drain.Reason
	}
	return n.Sickness()
}

// Sickness is what is wrong with the machine as it last described itself, or nothing.
func (n *Node) Sickness() string {
	if have := len(n.Machine.GPUs); have < n.HadGPUs && n.Settings.Overrides.GPUs == nil {
		return fmt.Sprintf("it has %d of its %d GPUs; if that is right, run `scontrol update NodeName=%s State=RESUME`", have, n.HadGPUs, n.Name)
	}
	return n.BadOverrides
}

// ForScheduler describes the node to package sched.
func (n *Node) ForScheduler() sched.Node {
	return sched.Node{
		Name: n.Name, Island: n.Island, Switch: n.Switch, Hardware: n.Hardware,
		Features: n.Settings.Features, Unavailable: n.Unavailable(), OffGPUs: n.OffGPUs,
	}
}

// Cluster is the scheduler's view as far as the state knows it, without who is silent or sick just now.
func (s *State) Cluster() *sched.Cluster {
	if s.cluster == nil {
		var nodes []sched.Node
		for _, n := range s.Nodes() {
			nodes = append(nodes, n.ForScheduler())
		}
		s.cluster = sched.NewCluster(nodes, s.Policy(), s.Reservations)
	}
	return s.cluster
}

// Policy is that of the settings, with its nodes' names as the nodes spell them.
func (s *State) Policy() sched.Policy {
	if s.Format < 2 {
		return s.Settings.Policy
	}
	return s.Settings.PolicyFor(s.NodeNames())
}

// NodeNames lists the nodes' names in order.
func (s *State) NodeNames() []string { return slices.Sorted(maps.Keys(s.nodes)) }

func (s *State) upgrade(format int) {
	format = min(format, s.CommonFormat(), api.Format) // An older node may have joined meanwhile.
	if format > s.Format {
		if s.Format < 2 {
			s.identifyGPUs()
		}
		s.Format = format
		s.configure(s.Settings) // The format decides how the settings apply.
	}
}

// CommonFormat is the newest format that every node reads, those that are off included.
func (s *State) CommonFormat() int {
	format := math.MaxInt
	for _, n := range s.nodes {
		format = min(format, n.Format)
	}
	return format
}

func (s *State) putNode(n Node) {
	if !s.inFormat1() {
		s.noteOutages(&n)
	}
	s.storeNode(n)
	s.clusterChanged()
}

func (s *State) storeNode(n Node) {
	n.Settings = s.Settings.Node(n.Name)
	n.BadOverrides = ""
	n.Island, n.Switch = s.Settings.Locate(n.Name)
	if s.Format < 2 {
		n.Settings = s.Settings.NodeInFormat1(n.Name)
		n.Island, n.Switch = s.Settings.LocateInFormat1(n.Name)
	}
	var err error
	n.Hardware, err = topology.Offer(n.Machine, n.Settings.Overrides)
	if err != nil {
		n.BadOverrides = err.Error()
		n.Hardware, _ = topology.Offer(n.Machine, topology.Overrides{SMT: n.Settings.Overrides.SMT}) // With no sizes given, it cannot fail.
	}
	if s.Format >= 2 {
		n.locateGPUDrains()
	}
	s.nodes[n.Name] = &n
}

func (s *State) begin(b *Began) {
	if s.Settings != nil && b.Epoch > s.Epoch {
		s.LastJob += recoverySkip
	}
	if s.Settings == nil || s.Alone {
		s.configure(b.Settings)
	}
	s.Epoch = b.Epoch
	s.Alone = b.Alone
}

func (s *State) configure(settings *config.Settings) {
	s.Settings = settings
	for _, n := range s.nodes {
		s.storeNode(*n)
	}
	s.clusterChanged()
}

func (s *State) join(joined *Joined) {
	var n Node
	if old := s.nodes[joined.Name]; old != nil {
		n = *old
	}
	wiped := n.Journal != joined.Journal
	recovered := n.Epoch < s.Epoch
	n.Joined = *joined
	n.JoinedAt = s.now
	n.Epoch = s.Epoch
	n.Lost = nil
	n.Holds, n.HadGPUs = nil, max(n.HadGPUs, len(joined.Machine.GPUs))
	s.putNode(n)
	if recovered {
		s.holdUnaccounted(joined)
		s.releaseAccounted(joined)
	}
	if wiped {
		s.failRunsOn(n.Name, &job.Cause{Kind: job.ByNodeLoss, Node: n.Name, Detail: "it came back without its data"})
	}
	// After a recovery, a node may have run a job whose start was lost. Only its owner can say whether to run it again.
	for _, run := range joined.Holds {
		if j := s.findRun(run); j != nil && j.State == job.Pending && !j.Array.Shared() {
			j = copyJob(j)
			j.Attempt = j.Attempt + 1
			j.Hold = job.HeldByUser
			j.Cause = &job.Cause{Kind: job.ByNodeLoss, Node: n.Name, Detail: "the record of its start there was lost in a recovery"}
			s.put(j)
		}
	}
	// A cluster of one is that machine, whatever it is called today.
	for _, other := range s.Nodes() {
		if s.Alone && other.Journal == n.Journal && other.Name != n.Name {
			s.failRunsOn(other.Name, &job.Cause{Kind: job.ByNodeLoss, Node: other.Name, Detail: "it was renamed"})
			delete(s.nodes, other.Name)
			s.cluster = nil
		}
	}
}

// countNodeFault drains a node that asks for it, or whose runs keep failing for its own reasons.
func (s *State) countNodeFault(name string, j *job.Job, result *contract.RunResult) {
	var fault string
	if c := result.Cause; c != nil && c.Kind == job.ByNodeFault && c.Node == name {
		fault = "launches keep failing: " + c.Detail
	} else if killedByFullNode(j, name) {
		fault = "it keeps running out of memory before its jobs reach their limits; free some, or lower its memory in the config file"
	}
	faulty := fault != ""
	old := s.nodes[name]
	if old == nil || !faulty && old.Faults == 0 && result.Drain == "" {
		return
	}
	n := *old
	reason := result.Drain
	n.Faults++
	if !faulty {
		n.Faults = 0
	} else if n.Faults >= maxFaults {
		reason = cmp.Or(reason, fault)
	}
	if reason != "" && n.Drain == nil {
		n.Drain = &api.Notice{Reason: reason, At: s.now}
	}
	s.putNode(n)
}

// killedByFullNode reports whether the kernel killed in a job that was within its limit. One that has
// the node to itself may have filled it alone.
func killedByFullNode(j *job.Job, node string) bool {
	if j.Request.Shape.Exclusive == job.ExclusiveNode {
		return false
	}
	return slices.ContainsFunc(j.Steps, func(step *job.Step) bool {
		share := step.On(node)
		return share != nil && share.Result != nil && share.Result.Cause != nil && share.Result.Cause.NodeFull
	})
}

func (s *State) changeNodes(o *NodeChange, by Caller) *api.Error {
	for _, name := range o.Names {
		n := s.nodes[name]
		if n == nil {
			return api.Errorf(api.Invalid, "there is no node %q; sinfo -N lists them", name)
		}
		if i := slices.IndexFunc(o.GPUs, func(id int) bool { return id < 0 || id >= len(n.Hardware.GPUs) }); i >= 0 {
			return api.Errorf(api.Invalid, "%s has %d GPUs, numbered from 0, so there is no GPU %d", name, len(n.Hardware.GPUs), o.GPUs[i])
		}
	}
	notice := &api.Notice{Reason: o.Reason, By: by.Name, At: s.now}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(o.Names))) {
		n := *s.nodes[name]
		switch {
		case len(o.GPUs) > 0 && o.Verb == api.ResumeNode:
			s.changeGPUs(&n, o.GPUs, nil)
		case len(o.GPUs) > 0:
			s.changeGPUs(&n, o.GPUs, notice)
		case o.Verb == api.ResumeNode:
			n.Drain, n.Down, n.Faults, n.HadGPUs = nil, nil, 0, len(n.Machine.GPUs)
			n.PathFault = nil
			s.stopAvoiding(name)
		case o.Verb == api.DrainNode:
			n.Drain = notice
		default:
			n.Down = notice
			cause := &job.Cause{Kind: job.ByNodeLoss, Node: name, Detail: by.Name + " took it down"}
			if slices.Contains(o.Silent, name) {
				s.failRunsOn(name, cause)
			} else {
				s.eachBooked(name, func(j *job.Job) { s.stop(j, cause) })
			}
		}
		s.putNode(n)
		if o.Verb == api.DeleteNode {
			delete(s.nodes, name)
		}
	}
	return nil
}
