package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"skerry/internal/wake"
	"skerry/launch/contract"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// Config is what an Agent works with.
type Config struct {
	Joined state.Joined
	Runner *launch.Client
	Held   []contract.RecordedRun
	Client *bus.Client
	// Socket is passed on to jobs unless it is the default, so that their commands reach this daemon.
	Socket string
	// Digest gives that of the settings in this node's file.
	Digest func() string
	// Address gives the one that other nodes use, which takes the place of that in Joined.
	Address func() string
	// Problems gives what is wrong with the node just now.
	Problems func() []contract.Problem
	Now      func() time.Time
	Dir      string // The data directory, which must have room.
	Log      *slog.Logger
}

// Agent runs a Core against the real launcher and the leader's hub.
type Agent struct {
	config       Config
	joined       state.Joined // Only the health check changes it.
	ctx          context.Context
	work         sync.WaitGroup
	setup        atomic.Pointer[protocol.NodeSettings]
	reconfigured chan struct{}
	woken        chan struct{}

	mu      sync.Mutex
	logic   *Core
	over    bool
	idle    bool
	changed chan struct{} // If not nil, it is closed after the next orders.
	cpuTime []protocol.CPUTime
	// gone remembers whose the latest forgotten runs were, since srun may still come for their output.
	gone []contract.RecordedRun
}

const maxGone = 1024

// New makes an agent that does nothing until Run, which it needs the context of.
func New(ctx context.Context, c Config) *Agent {
	a := &Agent{config: c, joined: c.Joined, ctx: ctx, reconfigured: make(chan struct{}, 1), woken: make(chan struct{}, 1)}
	a.logic = NewCore(world{c.Runner, a}, protocol.Hello{Joined: c.Joined, Unenforced: c.Runner.Unenforced()}, c.Held)
	return a
}

// refusalTimeout outlasts the refusal of a node whose wiped former self has not yet been silent for long.
const refusalTimeout = 15 * time.Second

// busyTick is the pace while anything runs. An idle node wakes only for its heartbeat.
const busyTick = 250 * time.Millisecond

// Run works until the agent's context ends, or the leader refuses the node for good.
func (a *Agent) Run() error {
	ctx, cancel := context.WithCancel(a.ctx)
	a.mu.Lock()
	a.ctx = ctx
	a.mu.Unlock()
	defer func() {
		cancel()
		a.mu.Lock()
		a.over = true
		a.mu.Unlock()
		a.work.Wait()
	}()
	if err := a.config.Client.Subscribe(protocol.AssignmentsSubject(a.joined.Name), a.onOrders); err != nil {
		return err
	}
	a.work.Go(func() { a.watchHealth(ctx) })
	a.work.Go(func() { a.meter(ctx) })
	connects := a.config.Client.Connects()
	events := a.config.Runner.Events()
	tick := time.NewTimer(busyTick)
	accepted := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-connects:
			a.locked(a.logic.Connected)
		case e := <-events:
			a.locked(func(now time.Duration) { a.takeEvents(now, e, events) })
		case <-a.woken:
			tick.Reset(busyTick)
		case <-tick.C:
			var refused string
			a.locked(func(now time.Duration) {
				a.logic.Tick(now)
				refused, a.idle = a.logic.Refused(), !a.logic.Busy()
				if a.idle {
					a.logic.beat(now)
					tick.Reset(protocol.HeartbeatEvery)
				} else {
					tick.Reset(busyTick)
				}
			})
			if refused == "" {
				accepted = time.Now()
			} else if time.Since(accepted) > refusalTimeout {
				return errors.New("the cluster refuses this node: " + refused)
			}
		}
	}
}

// takeEvents takes all that are ready, so that they share a report.
func (a *Agent) takeEvents(now time.Duration, e contract.Event, more <-chan contract.Event) {
	for ready := true; ready; {
		a.logic.Event(now, e)
		select {
		case e, ready = <-more:
		default:
			ready = false
		}
	}
}

func (a *Agent) locked(do func(now time.Duration)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.over {
		return
	}
	now := contract.BootClock()
	a.logic.readdress(now, a.config.Address())
	do(now)
	a.logic.Flush(now)
	if a.idle && a.logic.Busy() {
		a.idle = false
		wake.Nudge(a.woken)
	}
}

func (a *Agent) onOrders(data []byte, _ func([]byte)) {
	orders := new(protocol.Assignments)
	if err := wire.Unmarshal(data, orders); err != nil {
		a.config.Log.Error("the leader's orders cannot be read", "error", err)
		return
	}
	a.locked(func(now time.Duration) {
		a.logic.Assign(now, orders)
		if a.changed != nil {
			close(a.changed)
			a.changed = nil
		}
	})
}

// meter reports the CPU time of runs that share a limit with other nodes, often enough to stop them within a second.
func (a *Agent) meter(ctx context.Context) {
	for wait := protocol.HeartbeatEvery; wake.After(ctx, wait); {
		var runs []job.Run
		a.locked(func(time.Duration) { runs = a.logic.metered() })
		var used []protocol.CPUTime
		for _, run := range runs {
			if live, err := a.config.Runner.Live(ctx, run); err == nil {
				used = append(used, protocol.CPUTime{Run: run, Used: live.Usage.CPU()})
			}
		}
		a.locked(func(now time.Duration) {
			a.cpuTime = used
			wait = protocol.HeartbeatEvery
			if len(used) > 0 {
				a.logic.beat(now)
			}
			if !a.idle {
				wait = busyTick
			}
		})
	}
}

// Setup is the node's committed settings, or nil until it has first reached a leader.
func (a *Agent) Setup() *protocol.NodeSettings { return a.setup.Load() }

// attachTimeout is how long srun may be ahead of its step's launch. Then it asks again.
const attachTimeout = 5 * time.Second

// Admit returns nil once the step has been launched here, if the caller may reach its streams.
func (a *Agent) Admit(ctx context.Context, of api.StepOf, by state.Caller) error {
	patience, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	for {
		a.mu.Lock()
		uid, known, early := a.logic.Access(of.Run, of.Step)
		if i := slices.IndexFunc(a.gone, func(h contract.RecordedRun) bool { return h.Run == of.Run }); !known && i >= 0 {
			uid = a.gone[i].UID
			known = true
			early = false
		}
		if a.changed == nil {
			a.changed = make(chan struct{})
		}
		changed := a.changed
		a.mu.Unlock()
		switch {
		case known && uid != by.UID && !by.Admin:
			return api.Errorf(api.Denied, "Access/permission denied: job %d belongs to another user", of.Run.Job)
		case !early:
			return nil
		}
		select {
		case <-changed:
		case <-patience.Done():
			return api.Errorf(api.Unreachable, "step %d.%s has not been launched on %s", of.Run.Job, of.Step, a.config.Joined.Name)
		}
	}
}

// Running reports whether a run goes on here.
func (a *Agent) Running(run job.Run) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.logic.Running(run)
}

// Adopt moves a process into its user's newest job on this node.
func (a *Agent) Adopt(ctx context.Context, login api.Adoption) (job.ID, error) {
	a.mu.Lock()
	run, found := a.logic.newestRun(login.UID)
	a.mu.Unlock()
	if !found {
		return 0, api.Errorf(api.UnknownJob, "you have no job running on %s", a.config.Joined.Name)
	}
	if login.PID == 0 {
		return run.Job, nil
	}
	if err := a.config.Runner.Adopt(ctx, run, login.PID); err != nil {
		return 0, fmt.Errorf("moving the login into job %d: %w", run.Job, err)
	}
	return run.Job, nil
}

func (world) NewSession() string { return rand.Text() }
