package notify

// This file finds the new problems, for admin_webhook.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"skerry/internal/wake"
	"skerry/node/report"
	"skerry/node/state"
)

const (
	// A problem is told once it has lasted tellAfter, which an election or a restart does not. It is news again once
	// it has been gone for forgetAfter, which also covers the time until a new leader has heard from every node.
	tellAfter   = 10 * time.Second
	forgetAfter = time.Minute
	// restFactor keeps the reading of a long queue to a small part of the leader's time.
	restFactor = 20
	// maxArisen bounds the problems of one entry. The rest follow with the next look.
	maxArisen = 100
)

// watchProblems runs until ctx ends. It reads nothing unless this node leads and the settings have a URL.
func (n *Notifier) watchProblems(ctx context.Context) {
	var watch problemWatch
	for pause := checkEvery; wake.After(ctx, pause); {
		began := time.Now()
		n.lookAtProblems(ctx, &watch)
		pause = max(checkEvery, restFactor*time.Since(began))
		pause = min(pause, forgetAfter)
	}
}

func (n *Notifier) lookAtProblems(ctx context.Context, watch *problemWatch) {
	leads := false
	var told []state.ProblemID
	n.replicated.read(func(box *state.Outbox) {
		leads = true
		told = box.Told
	})
	if !leads || n.settings().AdminWebhook == "" {
		*watch = problemWatch{}
		if len(told) > 0 { // The next URL is told of all problems.
			n.replicated.update(ctx, &state.OutboxUpdate{Over: told})
		}
		return
	}
	status, err := n.config.ReadStatus(ctx)
	if err != nil {
		return // The next look tries again.
	}
	if update := watch.look(&status, told, time.Now()); len(update.Arisen) > 0 || len(update.Over) > 0 {
		n.replicated.update(ctx, update)
		wake.Nudge(n.queued)
	}
}

// problemWatch is what this leader has seen so far. It does no I/O.
type problemWatch struct {
	// presentSince has the problems of the last look, and absentSince those that were told and were not among them.
	presentSince map[state.ProblemID]time.Time
	absentSince  map[state.ProblemID]time.Time
}

// look returns what is to be told or forgotten.
func (w *problemWatch) look(status *report.Status, told []state.ProblemID, now time.Time) *state.OutboxUpdate {
	update := new(state.OutboxUpdate)
	next := problemWatch{presentSince: map[state.ProblemID]time.Time{}, absentSince: map[state.ProblemID]time.Time{}}
	for _, problem := range status.Problems {
		if !problem.IsNews() {
			continue
		}
		var arisen state.ArisenProblem
		var nodes []string
		for _, node := range nodesOrCluster(problem) {
			id := idOf(problem, node)
			next.presentSince[id] = cmp.Or(w.presentSince[id], now)
			if _, isTold := slices.BinarySearch(told, id); !isTold && now.Sub(next.presentSince[id]) >= tellAfter {
				arisen.IDs = append(arisen.IDs, id)
				nodes = append(nodes, node)
			}
		}
		if len(nodes) == 0 || len(update.Arisen) == maxArisen || len(told) >= state.MaxTold {
			continue
		}
		if len(problem.Nodes) > 0 {
			problem = problem.On(nodes)
		}
		arisen.Text = problem.PostText()
		update.Arisen = append(update.Arisen, arisen)
	}
	// A workstation's lasting problem would otherwise be news each morning.
	isAway := map[state.ProblemID]bool{}
	for i := range status.Nodes {
		if n := &status.Nodes[i]; n.IsAway() {
			isAway[hashOf(n.Name)&nodeBits] = true
		}
	}
	for _, id := range told {
		if _, isPresent := next.presentSince[id]; isPresent || isAway[id&nodeBits] {
			continue
		}
		next.absentSince[id] = cmp.Or(w.absentSince[id], now)
		if now.Sub(next.absentSince[id]) >= forgetAfter {
			update.Over = append(update.Over, id)
		}
	}
	*w = next
	return update
}

// nodesOrCluster gives one empty name for a problem of the whole cluster.
func nodesOrCluster(problem report.Problem) []string {
	if len(problem.Nodes) == 0 {
		return []string{""}
	}
	return problem.Nodes
}

// nodeBits is the part of an id that depends only on the node, so that any leader can tell whose problem it is.
const nodeBits state.ProblemID = 0xffff_ffff

func idOf(problem report.Problem, node string) state.ProblemID {
	return hashOf(node+"\n"+problem.Identity())&^nodeBits | hashOf(node)&nodeBits
}

func hashOf(text string) state.ProblemID {
	sum := sha256.Sum256([]byte(text))
	return state.ProblemID(binary.BigEndian.Uint64(sum[:]))
}
