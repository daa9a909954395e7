package leader

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
)

// maxSignalOrders is how many go in one message. Each takes under 100 bytes.
const maxSignalOrders = 1000

// outbox is what a session still has to be told. One Assignments is in flight at a time.
type outbox struct {
	seq          uint64
	flight       *flight
	dirty        map[job.ID]struct{}
	known        map[job.ID]acknowledged
	setup        *protocol.NodeSettings // As last acknowledged.
	setupChecked bool                   // Against the state, since that last changed.
	signals      []protocol.DirectSignal
	lease        time.Duration
}

type flight struct {
	sent   time.Time
	orders *protocol.Assignments
}

// acknowledged is the bulky parts of a run that a node has been seen to receive.
type acknowledged struct {
	attempt int
	steps   []job.StepID
}

// restart keeps the signals, which no state would bring back, and the count, in case a late Hello revives a session.
func (o *outbox) restart() outbox {
	return outbox{seq: o.seq, dirty: map[job.ID]struct{}{}, known: map[job.ID]acknowledged{}, signals: o.signals}
}

// takeBack gives up on the Assignments in flight. What replaces them is made afresh.
func (o *outbox) takeBack() {
	for _, order := range o.flight.orders.Jobs {
		o.dirty[order.Run.Job] = struct{}{}
		delete(o.known, order.Run.Job) // It may have arrived, and told the node to forget.
	}
	o.lease = max(o.lease, o.flight.orders.Lease)
	o.flight = nil
}

func (l *Core) markDirty(node string, id job.ID) {
	if k := l.links[node]; k != nil && k.open {
		k.dirty[id] = struct{}{}
		l.unsent[node] = struct{}{}
	}
}

func (l *Core) acknowledge(node string, k *link, seq uint64) {
	if k.flight == nil || k.flight.orders.Seq != seq {
		return
	}
	orders := k.flight.orders
	k.flight = nil
	l.unsent[node] = struct{}{}
	if orders.Settings != nil {
		k.setup = orders.Settings
	}
	if n := len(orders.Signals); n > 0 {
		arrived := func(o protocol.DirectSignal) bool { return o.Number <= orders.Signals[n-1].Number }
		k.signals = slices.DeleteFunc(slices.Clone(k.signals), arrived)
	}
	for _, order := range orders.Jobs {
		if !order.Booked {
			delete(k.known, order.Run.Job)
			continue
		}
		known := acknowledged{attempt: order.Run.Attempt}
		for _, step := range order.Steps {
			known.steps = append(known.steps, step.ID)
		}
		k.known[order.Run.Job] = known
	}
}

// Flush sends what the calls so far have made necessary. Calling it after several gives fewer, larger messages.
func (l *Core) Flush(now time.Time) {
	if l.setupsStale {
		for name, k := range l.links {
			k.setupChecked = false
			l.unsent[name] = struct{}{}
		}
		l.setupsStale = false
	}
	if len(l.unsent) == 0 || l.shifting > 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(l.unsent)) {
		k := l.links[name]
		n := l.state.Node(name)
		switch {
		case k == nil || !k.open || k.flight != nil:
		case n == nil: // Deleted while it ran, so it joins as a new node.
			k.session = ""
			k.open = false
		default:
			l.sendOrders(now, k, n)
		}
	}
	clear(l.unsent)
}

func (l *Core) sendOrders(now time.Time, k *link, n *state.Node) {
	orders := &protocol.Assignments{Session: k.session, Seq: k.seq + 1, Lease: k.lease}
	if !k.setupChecked || k.setup == nil {
		if setup := l.setupOf(n); !reflect.DeepEqual(setup, k.setup) {
			orders.Settings = setup
		} else {
			k.setupChecked = true
		}
	}
	budget := protocol.MessageBudget
	for _, id := range slices.Sorted(maps.Keys(k.dirty)) {
		if budget <= 0 {
			break
		}
		order, whole := l.orderFor(now, k, n.Name, id, &budget)
		orders.Jobs = append(orders.Jobs, order)
		if whole {
			delete(k.dirty, id)
		}
	}
	if len(k.dirty) == 0 { // A signal must not overtake the start of its step.
		orders.Signals = slices.Clip(k.signals[:min(len(k.signals), maxSignalOrders)])
	}
	if orders.Settings == nil && len(orders.Jobs)+len(orders.Signals) == 0 && orders.Lease == 0 {
		return
	}
	k.seq = orders.Seq
	k.lease = 0
	k.flight = &flight{now, orders}
	l.world.Send(n.Name, orders)
}

func (l *Core) setupOf(n *state.Node) *protocol.NodeSettings {
	s := &protocol.NodeSettings{
		Host: n.Settings.Host, Health: n.Settings.Health, OffGPUs: n.OffGPUs, Admins: l.state.Settings.Admins,
		Lease: l.state.Settings.NodeTimeout / 2,
	}
	policy := &l.state.Settings.Policy
	s.LimitedUsers = slices.Sorted(maps.Keys(policy.UserLimits))
	s.LimitedGroups = slices.Sorted(maps.Keys(policy.GroupLimits))
	s.Host.Hardware = n.Hardware
	return s
}

// orderFor derives an order from the state, and takes its encoded size from the budget.
// It is not whole if some step had to wait for the next message.
func (l *Core) orderFor(now time.Time, k *link, node string, id job.ID, budget *int) (order protocol.Assignment, whole bool) {
	j := l.state.Job(id)
	if j == nil {
		order = protocol.Assignment{Run: job.Run{Job: id}}
		*budget -= wire.Size(order)
		return order, true
	}
	order = protocol.Assignment{Run: j.Run()}
	for _, p := range state.Watched(j) {
		if p.Node == node {
			order.Watch = append(order.Watch, p)
		}
	}
	if share := j.Allocation.On(node); share == nil || share.Released {
		*budget -= wire.Size(order)
		return order, true
	}
	order.Booked, order.Elapsed, order.Control, order.Created = true, j.Elapsed(now), l.termsOf(j), state.StepsCreated(j)
	known, seen := k.known[id]
	if !seen || known.attempt != j.Attempt {
		order.Job = forLaunch(j)
		known = acknowledged{}
	}
	order.Signals = l.state.SignalsFor(id, node)
	*budget -= wire.Size(order)
	l.addSteps(&order, j, node, known.steps, budget)
	if len(order.Later) > 0 {
		order.Signals = nil // A signal must not overtake the start of its step.
	}
	return order, len(order.Later) == 0
}

// addSteps lists the steps that should run on a node. Those that it does not know yet come whole, while the budget lasts.
func (l *Core) addSteps(order *protocol.Assignment, j *job.Job, node string, known []job.StepID, budget *int) {
	// An order without its job is a later one, and must bring at least one step so that every step gets through.
	mustAdd := order.Job == nil
	for step := range j.OpenSteps() {
		if step.State != job.Running && !j.State.Ended() {
			continue
		}
		share := step.On(node)
		if share == nil || share.Result != nil || step.ID == job.ExternStep {
			continue
		}
		o := protocol.StepAssignment{ID: step.ID, Stop: step.Stop}
		if !slices.Contains(known, step.ID) {
			if *budget <= 0 && !mustAdd {
				// Still listed, or a node that has it running would take it for unwanted.
				order.Later = append(order.Later, step.ID)
				order.Created = min(order.Created, max(0, step.ID))
				continue
			}
			o.Step, o.Program = step, l.state.Program(j.ID, step.ID)
			mustAdd = false
		}
		*budget -= wire.Size(o)
		order.Steps = append(order.Steps, o)
	}
}

// forLaunch copies a job without its steps, and without the lists that only the scheduler needs. Those can be huge.
func forLaunch(j *job.Job) *job.Job {
	c := withoutSteps(j)
	r := &c.Request
	r.Dependency = r.Dependency.Head()
	r.Shape.Nodes = nil
	r.Shape.Exclude = nil
	r.Shape.Layout.Hosts = nil
	r.Partitions = nil
	r.MailTypes = nil
	r.Unread = nil
	c.Avoid = nil
	return c
}

func (l *Core) termsOf(j *job.Job) contract.RunControl {
	terms := contract.RunControl{TimeLimit: j.TimeLimit, Suspended: j.State == job.Suspended}
	if j.State == job.Running || j.State == job.Suspended {
		return terms
	}
	terms.Stop = j.Cause
	if terms.Stop == nil {
		terms.Stop = &job.Cause{Kind: job.ByJobEnd}
	}
	if terms.Stop.Kind == job.ByPreemption {
		terms.Grace = l.state.Settings.Policy.PreemptGrace
	}
	return terms
}

func withoutSteps(j *job.Job) *job.Job {
	c := *j
	c.Steps = nil
	return &c
}
