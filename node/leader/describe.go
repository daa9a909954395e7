package leader

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/state"
)

func (l *Core) describeCluster(now time.Time, c *call, _ *api.None) {
	view := api.ClusterView{Now: now, Leader: l.self.Name, Format: l.state.Format, Settings: *l.state.Settings, Reservations: l.state.Reservations}
	digest := view.Settings.Digest()
	for _, n := range l.state.Nodes() {
		view.Nodes = append(view.Nodes, l.describeNode(now, n, digest))
	}
	if !c.by.Admin {
		view = report.ViewForUsers(view)
	}
	c.reply(view)
}

func (l *Core) describeNode(now time.Time, n *state.Node, digest string) api.Node {
	k := l.link(now, n.Name)
	h := &n.Hardware
	v := api.Node{
		Name: n.Name, Address: n.Address, Island: n.Island, Features: n.Settings.Features,
		CPUs: len(h.CPUs), Memory: h.Memory, GPUs: h.GPUs, OffGPUs: n.OffGPUs, GPUDrains: n.GPUDrains, Pretend: h.Pretend,
		Load: k.vitals.Load, FreeMemory: k.vitals.FreeMemory, Booted: n.Booted, Joined: n.JoinedAt,
		Silent: !k.open || k.silent || k.vitals.Unchecked, Down: cmp.Or(n.Down, n.Lost), Drain: n.Drain,
		Version: n.Version, Format: n.Format, PathFault: n.PathFault, Stuck: k.vitals.Stuck, Problems: k.vitals.Problems, ClockOffset: n.ClockOffset,
		FileDiffers: k.vitals.Digest != "" && k.vitals.Digest != digest,
	}
	if k.hello != nil {
		v.Unenforced = k.hello.Unenforced
	}
	if sickness := n.Sickness(); sickness != "" {
		v.Sick = &api.Notice{Reason: sickness, At: n.JoinedAt}
	} else if why := k.unavailable(); why != "" && !v.Silent {
		v.Sick = &api.Notice{Reason: why, At: cmp.Or(k.sickAt, n.JoinedAt)}
	}
	sockets := map[int]bool{}
	cores := map[int]bool{}
	for _, cpu := range h.CPUs {
		sockets[cpu.Socket] = true
		cores[cpu.Core] = true
	}
	v.Sockets = len(sockets)
	v.Cores = len(cores)
	for _, p := range l.state.Settings.Policy.Partitions {
		if p.Nodes == nil || slices.ContainsFunc(p.Nodes, func(name string) bool { return strings.EqualFold(name, n.Name) }) {
			v.Partitions = append(v.Partitions, p.Name)
		}
	}
	for _, r := range l.state.Reservations {
		if !now.Before(r.Start) && now.Before(r.End) && slices.Contains(r.Nodes, n.Name) {
			v.Reservation = r.Name
		}
	}
	for _, id := range l.state.Involving(n.Name) {
		j := l.state.Job(id)
		if share := j.Allocation.On(n.Name); share != nil && !share.Released {
			v.Jobs, v.UsedGPUs = append(v.Jobs, id), append(v.UsedGPUs, share.GPUs...)
			v.UsedCPUs, v.UsedMemory = v.UsedCPUs+len(share.CPUs), v.UsedMemory+share.Memory
			v.Completing = v.Completing || j.State == job.Completing
		}
	}
	slices.Sort(v.UsedGPUs)
	return v
}

func (l *Core) outages(now time.Time, c *call, _ *api.None) {
	byNode := map[string][]api.Outage{}
	for _, n := range l.state.Nodes() {
		byNode[n.Name] = n.OutagesUntil(now)
	}
	c.reply(byNode)
}

// obstacles says what is wrong with the nodes that still hold a part of some jobs.
func (l *Core) obstacles(jobs []*job.Job, forAdmin bool) map[string]string {
	found := map[string]string{}
	for _, j := range jobs {
		for _, share := range j.Allocation {
			k := l.links[share.Node]
			switch {
			case share.Released:
			case k == nil || !k.open || k.silent:
				found[share.Node] = "it is not responding"
			case k.vitals.Sick != "" && forAdmin:
				found[share.Node] = k.vitals.Sick
			case k.vitals.Sick != "":
				found[share.Node] = report.PublicReason(k.vitals.Sick)
			case len(k.vitals.Stuck) > 0 && j.State == job.Completing:
				found[share.Node] = "a process will not die"
			default:
				for _, trouble := range k.vitals.Problems {
					if trouble.Job == j.ID {
						found[share.Node] = trouble.What
					}
				}
			}
		}
	}
	return found
}

// outputHider takes what admins' commands printed out of the scheduler's explanations, unless an admin asks.
func (l *Core) outputHider(forAdmin bool) *strings.Replacer {
	if forAdmin {
		return strings.NewReplacer()
	}
	var reasons []string
	for _, n := range l.state.Nodes() {
		if n.Drain != nil && n.Drain.By == "" {
			reasons = append(reasons, n.Drain.Reason)
		}
		if k := l.links[n.Name]; k != nil && k.vitals.Sick != "" {
			reasons = append(reasons, k.vitals.Sick)
		}
	}
	// The longest goes first, since one reason may be the start of another.
	slices.SortFunc(reasons, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, reason := range reasons {
		if public := report.PublicReason(reason); public != reason {
			pairs = append(pairs, reason, public)
		}
	}
	return strings.NewReplacer(pairs...)
}
