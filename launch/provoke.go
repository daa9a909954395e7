package launch

// This file brings about, for one run, what otherwise only the machine does. It is for a program that embeds the
// daemon, as the sandbox does. No call to a daemon leads here.

import (
	"context"

	"skerry/job"
	"skerry/launch/protocol"
)

// Lose kills a run as a shutdown of the node would, and leaves the node's other runs alone.
func (c *Client) Lose(run job.Run) { c.send(protocol.Command{Verb: protocol.LoseRun, Run: run}) }

// KillForMemory treats a step as if it had reached its limit of memory. It kills the process that does the step's work
// or, with everyProcess, all of them. It fails if the step has no process here.
func (c *Client) KillForMemory(ctx context.Context, run job.Run, step job.StepID, everyProcess bool) error {
	question := protocol.Command{Verb: protocol.AskMemoryKill, Run: run, StepID: step, EveryProcess: everyProcess}
	_, err := c.slotOf(run).ask(ctx, question)
	return err
}
