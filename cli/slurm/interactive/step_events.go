package interactive

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/stepio"
)

// This file has what srun does when a node tells it that a task, or all of the node's tasks, have ended.

const (
	// failureReportDelay gathers the tasks that fail together into one line, and lets their last output come first.
	failureReportDelay = 300 * time.Millisecond
	// mpiFailureWindow is how long the failures of MPI ranks count as one.
	mpiFailureWindow = 50 * time.Millisecond
	// launchFailureDelay lets the other nodes meet the same fault by themselves, so that the step's record has the
	// fault's exit code and not a kill.
	launchFailureDelay = 500 * time.Millisecond
)

func (s *stepClient) handleEvent(event stepio.Update) {
	switch {
	case s.nodes[event.Node].done:
	case event.Exit != nil:
		s.handleTaskExit(event.Node, *event.Exit)
	case event.RankFailure != nil:
		s.handleMPIFailure(event.RankFailure)
	case event.Result != nil:
		s.handleNodeResult(event.Node, *event.Result)
	case event.ConnectErr != nil:
		s.handleRefusal(event.Node, event.ConnectErr)
	}
}

func (s *stepClient) handleTaskExit(node int, task stepio.TaskExit) {
	progress := &s.nodes[node]
	if progress.exitedRanks == nil {
		progress.exitedRanks = map[int]bool{}
		progress.unreportedFailures = map[job.Exit][]int{}
	}
	progress.exitedRanks[task.Rank] = true
	if !s.anyTaskDone {
		s.anyTaskDone = true
		s.startWaitTimer(task.Rank)
	}
	if task.Exit != (job.Exit{}) && !s.options.isConnection {
		s.handleTaskFailure(node, task)
	}
}

// startWaitTimer carries out --wait, which ends the step some time after its first task has exited.
func (s *stepClient) startWaitTimer(firstRank int) {
	wait := s.step.Options.WaitAfterExit
	if wait <= 0 {
		return
	}
	detail := fmt.Sprintf("task %d exited %s ago, which is all that --wait allows", firstRank, wait)
	s.after(wait, func() { s.stopStep(s.cancelledByOwner(detail)) })
}

// handleTaskFailure queues a failure to be reported, and carries out --kill-on-bad-exit.
func (s *stepClient) handleTaskFailure(node int, task stepio.TaskExit) {
	failures := s.nodes[node].unreportedFailures
	if len(failures) == 0 {
		s.after(failureReportDelay, func() { s.reportFailures(node) })
	}
	srunKilledStep := s.endCause != nil && (s.firstMPIFailure != nil || s.endCause.Kind == job.ByBadLaunch)
	if srunKilledStep && task.Exit.Signal == int(unix.SIGKILL) {
		return // The user has been told why, and a line for each killed task would bury that.
	}
	failures[task.Exit] = append(failures[task.Exit], task.Rank)
	if s.step.Options.KillOnBadExit && s.step.Tasks() > 1 && !s.isCancelled() {
		detail := fmt.Sprintf("task %d ended with status %d, and --kill-on-bad-exit is set",
			task.Rank, task.Exit.Status())
		s.stopStep(&job.Cause{Kind: job.ByTask, Node: s.step.Allocs[node].Node, Exit: &task.Exit, Detail: detail})
	}
}

// handleMPIFailure kills the step, and blames the rank that failed first. Ranks abort when a peer crashes, and news of
// an abort can outrun that of the crash, so a crash that follows closely takes the blame.
func (s *stepClient) handleMPIFailure(cause *job.Cause) {
	if s.firstMPIFailure == nil {
		s.firstMPIFailure = cause
		s.after(mpiFailureWindow, func() { s.killStep(s.firstMPIFailure) })
		return
	}
	if isCrash(cause) && !isCrash(s.firstMPIFailure) {
		s.firstMPIFailure = cause
	}
}

// isCrash reports whether a rank died of a signal, other than those that the death of a peer leads to.
func isCrash(cause *job.Cause) bool {
	sig := unix.Signal(cause.Exit.Signal)
	return sig != 0 && sig != unix.SIGABRT && sig != unix.SIGPIPE
}

// handleNodeResult takes the last word on one node.
func (s *stepClient) handleNodeResult(node int, result job.StepResult) {
	s.nodes[node].done = true
	s.nodesLeft--
	s.reportFailures(node)
	s.worstExit = s.worstExit.Worse(result.Exit)
	cause := result.Cause
	if cause == nil {
		return
	}
	couldNotStart := cause.Kind == job.ByBadLaunch || cause.Kind == job.ByNodeFault
	if couldNotStart && s.endCause == nil {
		// The node has printed its own account, so this cause is only for the other nodes.
		s.endCause = &job.Cause{Kind: job.ByTask, Node: cause.Node, Detail: "it could not start", Exit: &result.Exit}
		s.after(launchFailureDelay, func() { s.streams.Kill(s.endCause) })
	}
	if cause.Kind == job.ByMemory || isNodeLost(&result) { // These are failures even if every task exited with 0.
		s.worstExit = s.worstExit.Worse(job.Exit{Code: 1})
	}
}

// reportFailures prints a line for each way in which a node's tasks have failed since the last time.
// It uses Slurm's words, which people search their logs for.
func (s *stepClient) reportFailures(node int) {
	failures := s.nodes[node].unreportedFailures
	byStatus := func(a, b job.Exit) int { return a.Status() - b.Status() }
	for _, exit := range slices.SortedFunc(maps.Keys(failures), byStatus) {
		if exit.Signal == int(unix.SIGPIPE) { // As in a shell, that is the ordinary end of a pipeline.
			continue
		}
		s.print("error: %s: %s: %s", s.step.Allocs[node].Node, nameTasks(failures[exit]), describeExit(exit))
	}
	clear(failures)
}

// describeExit gives "Exited with exit code 3", or the description of a signal, such as "Killed".
func describeExit(exit job.Exit) string {
	if exit.Signal == 0 {
		return fmt.Sprintf("Exited with exit code %d", exit.Code)
	}
	description := unix.Signal(exit.Signal).String()
	return strings.ToUpper(description[:1]) + description[1:]
}

// nameTasks gives "task 3" or "tasks 0-2,7". It sorts ranks.
func nameTasks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("task %d", ranks[0])
	}
	slices.Sort(ranks)
	return "tasks " + job.Spans(ranks)
}
