package leader

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/state"
	"skerry/sched"
)

func (l *Logic) describeCluster(now time.Time, c *call, _ *api.None) {
	view := api.ClusterView{Now: now, Leader: l.self.Name, Settings: *l.state.Settings, Reservations: l.state.Reservations}
	digest := view.Settings.Digest()
	for _, n := range l.state.Nodes() {
		view.Nodes = append(view.Nodes, l.describeNode(now, n, digest))
	}
	c.Respond(func(Archive) Reply { return c.listing(view, nil, nil) })
}

func (l *Logic) describeNode(now time.Time, n *state.Node, digest string) api.Node {
	k, h := l.link(now, n.Name), &n.Hardware
	v := api.Node{
		Name: n.Name, Address: n.Address, Island: n.Island, Features: n.Settings.Features,
		CPUs: len(h.CPUs), Memory: h.Memory, GPUs: h.GPUs, OffGPUs: n.OffGPUs, GPUDrains: n.GPUDrains, Pretend: h.Pretend,
		Load: k.vitals.Load, FreeMemory: k.vitals.FreeMemory, Booted: n.Booted, Joined: n.JoinedAt,
		Silent: !k.open || k.silent || k.vitals.Unchecked, Down: cmp.Or(n.Down, n.Lost), Drain: n.Drain,
		Version: n.Version, Stuck: k.vitals.Stuck, ClockOffset: n.ClockOffset,
		FileDiffers: k.vitals.Digest != "" && k.vitals.Digest != digest,
	}
	if k.hello != nil {
		v.Gaps = k.hello.Gaps
	}
	if sickness := n.Sickness(); sickness != "" {
		v.Sick = &api.Notice{Reason: sickness, At: n.JoinedAt}
	} else if why := k.unavailable(); why != "" && !v.Silent {
		v.Sick = &api.Notice{Reason: why, At: cmp.Or(k.sickAt, n.JoinedAt)}
	}
	sockets, cores := map[int]bool{}, map[int]bool{}
	for _, cpu := range h.CPUs {
		sockets[cpu.Socket], cores[cpu.Core] = true, true
	}
	v.Sockets, v.Cores = len(sockets), len(cores)
	for _, p := range l.state.Settings.Policy.Partitions {
		if p.Nodes == nil || slices.Contains(p.Nodes, n.Name) {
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

func (l *Logic) updateNodes(now time.Time, c *call, u *api.NodeUpdate) {
	done := func(state.Answer) { c.reply(api.None{}) }
	if !c.needAdmin("change nodes") || l.repeated(now, c, done) {
		return
	}
	order := &state.NodeOrder{NodeUpdate: *u}
	for _, name := range u.Names {
		// Just after an election a node has no session yet, and is not silent for that.
		if l.state.Node(name) != nil && now.Sub(l.link(now, name).heard) >= silentAfter {
			order.Silent = append(order.Silent, name)
		} else if l.state.Node(name) != nil && u.Verb == api.DeleteNode {
			c.fail(invalid("%s has been heard from in the last %d s, and would only join again; stop skerry on it first", name, silentAfter/time.Second))
			return
		}
	}
	takesOut := u.Verb == api.DrainNode || u.Verb == api.DownNode
	switch {
	case !takesOut && u.Verb != api.ResumeNode && u.Verb != api.DeleteNode:
		c.fail(invalid("this cluster does not know how to %.40q a node", u.Verb))
	case takesOut && u.Reason == "" && len(u.GPUs) == 0:
		c.fail(invalid("say why the node is taken out, with Reason=..."))
	case len(u.GPUs) > 0 && u.Verb == api.DeleteNode:
		c.fail(invalid("a GPU cannot be deleted; take it out with State=DRAIN"))
	default:
		order.Reason = cut(order.Reason)
		l.carryOut(now, c, state.Entry{NodesOrdered: order}, func(a state.Answer) {
			if u.Verb == api.DeleteNode {
				l.world.Remove(u.Names)
			}
			done(a)
		})
	}
}

const maxReservations = 1000

func (l *Logic) reserve(now time.Time, c *call, change *api.ReservationChange) {
	r := change.Reservation
	done := func(a state.Answer) { c.reply(a.Name) }
	if !c.needAdmin("change reservations") || l.repeated(now, c, done) {
		return
	}
	exists := func(name string) bool {
		return slices.ContainsFunc(l.state.Reservations, func(r job.Reservation) bool { return r.Name == name })
	}
	for i := 1; r.Name == ""; i++ {
		if name := fmt.Sprintf("%s_%d", slices.Concat(r.Users, r.Groups, []string{"maint"})[0], i); !exists(name) {
			r.Name = name
		}
	}
	var err error
	switch changes := change.Replace || change.Delete; {
	case changes && !exists(r.Name):
		err = fmt.Errorf("there is no reservation %.40q; `scontrol show reservations` lists them", r.Name)
	case !changes && exists(r.Name):
		err = fmt.Errorf("the reservation %.40q exists; change it with `scontrol update`", r.Name)
	case change.Delete:
		if i := slices.IndexFunc(l.state.Pending(), func(j *job.Job) bool { return j.Request.Reservation == r.Name }); i >= 0 {
			err = fmt.Errorf("job %s is waiting for the reservation; cancel it, or clear its Reservation with `scontrol update`", l.state.Pending()[i].Label())
		}
	case !r.End.After(r.Start) || !r.End.After(now):
		err = fmt.Errorf("the reservation must end after its start, and in the future")
	case len(l.state.Reservations) >= maxReservations || len(r.Name) > job.MaxText:
		err = fmt.Errorf("a cluster holds at most %d reservations, with names of up to %d bytes", maxReservations, job.MaxText)
	default:
		r.Nodes, err = sched.PlaceReservation(now, l.snapshot(), r, change.NodeCount, change.Partition, change.IgnoreJobs)
	}
	if err != nil {
		c.fail(invalid("%v", err))
		return
	}
	l.carryOut(now, c, state.Entry{Reserved: &state.Reservation{Reservation: r, Delete: change.Delete}}, done)
}

func (l *Logic) configure(now time.Time, c *call, settings *config.Settings) {
	if !c.needAdmin("reload the settings") {
		return
	}
	old := l.state.Settings
	if settings.Cluster != old.Cluster {
		c.fail(invalid("the file names the cluster %q, but it is %q; a running cluster keeps its name", settings.Cluster, old.Cluster))
		return
	}
	l.forgetDigests(now)
	differences := config.Differences(old, settings)
	if len(differences) == 0 {
		c.reply(differences)
		return
	}
	l.carryOut(now, c, state.Entry{Configured: settings}, func(state.Answer) { c.reply(differences) })
}
