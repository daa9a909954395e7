package launch

// This file is the client's part in recovering from the death of a supervisor or from damage to a journal.
// The client settles the records, since only it knows which runs there should be. It writes to a journal only while no
// supervisor has it open, and leaves the killing and the cleaning up to the next supervisor of that slot.

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/protocol"
)

// verifyJournals is Open's check of the journals, and sets c.journalID. A daemon that has just started knows no runs,
// so it cannot make up for a loss. It has every run killed, and the journals get a new id.
func (c *Client) verifyJournals() error {
	// A supervisor that lives knows its runs without its file, so its journal is not checked.
	var closedJournals []string
	var supervised []*slotClient
	for _, s := range c.slots {
		alive, err := s.hasSupervisor()
		if err != nil {
			return err
		}
		if alive {
			supervised = append(supervised, s)
		} else {
			closedJournals = append(closedJournals, s.slot.JournalName())
		}
	}
	var lost bool
	id, err := c.journals.Verify(closedJournals, func() ([]string, error) {
		lost = true
		return c.shutDownAfterLoss(supervised)
	})
	c.journalID = id
	if err != nil || !lost {
		return err
	}
	return c.addPopulatedSlots()
}

// shutDownAfterLoss has these supervisors kill their runs and exit, and returns the names of their journals.
func (c *Client) shutDownAfterLoss(supervised []*slotClient) ([]string, error) {
	var journals []string
	for _, s := range supervised {
		c.config.Log.Warn("a record of jobs is lost, so those that still run are ended", "dir", c.dir)
		if err := s.shutDownDirectly(); err != nil {
			return nil, fmt.Errorf("ending the node's jobs after the loss of a record in %s: %w", c.dir, err)
		}
		journals = append(journals, s.slot.JournalName())
	}
	return journals, nil
}

// shutDownDirectly is for a slot whose loop has not started, so it makes a connection of its own.
func (s *slotClient) shutDownDirectly() error {
	ctx, cancel := context.WithTimeout(context.Background(), protocol.Timeout)
	defer cancel()
	// A supervisor that cannot be told may be exiting anyway, and its lock settles that.
	if conn, err := s.greet(time.Now().Add(protocol.Timeout)); err == nil {
		defer conn.Close()
		_ = wire.Write(conn, protocol.Command{Verb: protocol.AskShutdown, Question: 1})
	}
	return s.awaitExit(ctx)
}

// addPopulatedSlots adds the slots whose files are all lost, but whose cgroup tree still has a process.
// The supervisor that starts in such a slot kills them.
func (c *Client) addPopulatedSlots() error {
	pids, err := cgroup.ListProcesses()
	if err != nil {
		return err
	}
	treePrefix := "/" + protocol.TreePrefix(c.config.Cluster, c.config.Node)
	for _, pid := range pids {
		cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // It is empty for one that has exited.
		for _, afterPrefix := range strings.Split(string(cgroups), treePrefix)[1:] {
			digits, _, _ := strings.Cut(afterPrefix, "/")
			slot, ok := protocol.ParseSlot(digits)
			if !ok || c.findSlot(slot) != nil {
				continue
			}
			if _, err := c.addSlot(slot); err != nil {
				return err
			}
		}
	}
	return nil
}

// repairJournal is called with the slot's lock, before a supervisor starts. A daemon at work knows every run that the
// journal should have, so it puts the missing ones on record as lost, and the journals keep their id.
func (s *slotClient) repairJournal() error {
	if !s.looping { // Open has just verified the journal.
		return nil
	}
	c := s.client
	name := s.slot.JournalName()
	damaged, err := c.journals.Repair(name, slices.Collect(maps.Keys(s.runs)), protocol.SupervisorLost(c.config.Node))
	if damaged {
		c.config.Log.Warn("repairing a damaged record of jobs", "file", c.dir.Path(name))
	}
	return err
}

// reconcileRuns follows a new connection, and makes up for the commands that a dying supervisor never recorded.
// It repeats each ForgetRun that was lost, and reports a run whose StartRun was lost as ended.
func (s *slotClient) reconcileRuns() {
	recorded := map[job.Run]bool{}
	for _, r := range s.conn.welcome.Runs {
		recorded[r.Run] = true
		if !s.runs[r.Run] {
			// A failure shows again at the next write, which ends the connection.
			_ = wire.Write(s.conn, protocol.Command{Verb: protocol.ForgetRun, Run: r.Run})
		}
	}
	for run := range s.runs {
		if !recorded[run] {
			s.reportEnded(run, protocol.SupervisorLost(s.client.config.Node))
		}
	}
}
