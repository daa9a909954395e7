package manager

// This file crashes nodes and boots them.
//
// Slurm's controller is on none of the nodes, so commands work whichever have failed. To match that, a crashed node's
// daemon is started again at once without its agent. It then votes and serves commands, and to the leader it is silent.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"skerry/cli/sandbox/daemon"
	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/stage"
	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// frozenTimeout bounds the wait for a crashed node's jobs to die. A suspended one does not until the node boots.
const frozenTimeout = 500 * time.Millisecond

func (m *manager) crash(ctx context.Context, nodes []string) error {
	m.powerMu.Lock()
	defer m.powerMu.Unlock()
	nodes, err := m.pick(nodes, func(node string) bool { return !m.daemons.runsAs(node, stage.CrashedDaemon) })
	if err != nil || len(nodes) == 0 {
		return err
	}
	tooLate := fmt.Errorf("the sandbox has not got over the crash in %s; `skerry status` says why", startTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, tooLate)
	defer cancel()
	m.log.Info("crashing", "nodes", nodes)
	m.daemons.stop(nodes, syscall.SIGKILL)
	killJobs(m.home, nodes)
	if err := m.startDaemons(nodes, stage.CrashedDaemon); err != nil {
		return err
	}
	for _, node := range nodes {
		if err := m.expire(ctx, node); err != nil {
			return err
		}
	}
	if err := m.awaitNodesThatAreUp(ctx); err != nil {
		return err
	}
	return m.finishJobsOn(ctx, nodes)
}

// finishJobsOn returns when the jobs of lost nodes have ended on their other nodes too.
func (m *manager) finishJobsOn(ctx context.Context, nodes []string) error {
	filter := api.JobFilter{Nodes: nodes, States: []job.State{job.Completing}}
	list, err := api.Jobs.Do(ctx, m.anyClient(), filter)
	if err != nil {
		return err
	}
	runs := map[job.Run]*endingRun{}
	for _, j := range list.Jobs {
		runs[j.Run()] = &endingRun{event: NodeFail, grace: DefaultGrace, stageBegan: list.Now}
	}
	return m.follow(ctx, filter, runs)
}

func (m *manager) boot(ctx context.Context, nodes []string) error {
	m.powerMu.Lock()
	defer m.powerMu.Unlock()
	nodes, err := m.pick(nodes, func(node string) bool { return !m.daemons.runsAs(node, stage.Daemon) })
	if err != nil {
		return err
	}
	m.log.Info("booting", "nodes", nodes)
	m.daemons.stop(nodes, syscall.SIGTERM) // One that leads hands that over first.
	if err := m.startDaemons(nodes, stage.Daemon); err != nil {
		return err
	}
	return m.awaitNodesThatAreUp(ctx)
}

// pick refuses a name that is no node's in any case of its letters, and returns each named node once if it is wanted.
func (m *manager) pick(names []string, isWanted func(node string) bool) ([]string, error) {
	all := m.record.NodeNames()
	isNamed := map[string]bool{}
	for _, name := range names {
		i := slices.IndexFunc(all, func(node string) bool { return strings.EqualFold(node, name) })
		if i < 0 {
			return nil, fmt.Errorf("the sandbox has no node %.63q, but only %s", name, topology.Compress(all))
		}
		isNamed[all[i]] = true
	}
	return slices.DeleteFunc(all, func(node string) bool { return !isNamed[node] || !isWanted(node) }), nil
}

// killJobs kills the supervisors of some nodes, with all that is beneath them. The supervisors are stopped meanwhile,
// so that they record nothing and the orphans of jobs stay beneath them.
func killJobs(h home.Home, nodes []string) {
	var supervisors []process
	var roots []int
	for _, node := range nodes {
		supervisors = append(supervisors, findOwn(h, node, daemonRole, supervisorRole)...) // A daemon may have forked.
	}
	for _, p := range supervisors {
		roots = append(roots, p.PID)
	}
	signalAll(supervisors, syscall.SIGSTOP)
	killed := slices.Clone(supervisors)
	isKilled := map[home.Process]bool{}
	for hasFoundMore := true; hasFoundMore; {
		hasFoundMore = false
		for _, p := range descendants(roots...) {
			if !isKilled[p.Process] {
				hasFoundMore = true
				isKilled[p.Process] = true
				killed = append(killed, p)
				p.signal(syscall.SIGKILL)
			}
		}
	}
	signalAll(supervisors, syscall.SIGKILL)
	awaitExit(killed, frozenTimeout)
}

// startDaemons also moves the commands outside jobs to a node that is up, since its agent watches their sruns.
func (m *manager) startDaemons(nodes []string, stageName string) error {
	for _, node := range nodes {
		if err := m.daemons.start(node, stageName); err != nil {
			return err
		}
	}
	if up := m.nodesRunning(stage.Daemon); len(up) > 0 {
		return m.home.ServeLoginsOn(up[0])
	}
	return nil
}

// nodesRunning lists the nodes whose daemon is alive, as one of these stages.
func (m *manager) nodesRunning(stages ...string) []string {
	return slices.DeleteFunc(m.record.NodeNames(), func(node string) bool {
		return !slices.ContainsFunc(stages, func(name string) bool { return m.daemons.runsAs(node, name) })
	})
}

// expire returns when the leader, which may have yet to be elected, has given up on a node.
func (m *manager) expire(ctx context.Context, node string) error {
	for {
		leader, err := m.findLeader(ctx)
		if err != nil {
			return err
		}
		if isLost, err := daemon.ExpireNode.Do(ctx, m.clientOf(leader), node); err != nil || isLost {
			return err
		}
		wake.After(ctx, pollInterval)
	}
}

func (m *manager) findLeader(ctx context.Context) (string, error) {
	view, err := api.Cluster.Do(ctx, m.anyClient(), api.None{})
	return view.Leader, err
}

// anyClient reaches a daemon that is alive, if there is one.
func (m *manager) anyClient() api.Client {
	alive := m.nodesRunning(stage.Daemon, stage.CrashedDaemon)
	return m.clientOf(append(alive, m.record.Nodes[0].Name)[0])
}

// awaitNodesThatAreUp is for after a daemon has been replaced. If that one led, every node has to join the next.
func (m *manager) awaitNodesThatAreUp(ctx context.Context) error {
	return m.awaitNodes(ctx, m.nodesRunning(stage.Daemon))
}
