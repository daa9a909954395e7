package launch

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/protocol"
)

func (n *node) currentID() string {
	id, err := n.JournalID()
	must(n.t, err)
	return id
}

func (n *node) emptyJournal() {
	must(n.t, os.Truncate(n.config.Dir+"/"+protocol.Slot(0).JournalName(), 0))
}

func TestJournalKeepsItsNameWhileAnyoneKnowsItsRuns(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	id := n.currentID()
	j := n.start(n.job(), "echo $PPID >supervisor; echo $$ >ready; exec sleep 600")
	script := n.pid("ready")
	must(t, n.Close())
	n.emptyJournal()
	equal(t, "the runs that the supervisor still knows", len(n.open()), 1)
	equal(t, "the name while it lives", n.currentID(), id)
	equal(t, "whether the job lives", alive(script), true)

	// Now only the daemon knows of the run, and it must leave that on record for the next.
	n.emptyJournal()
	must(t, unix.Kill(n.pid("supervisor"), unix.SIGKILL))
	equal(t, "the cause", kind(n.end(j).Cause), job.ByNodeLoss)
	must(t, n.Close())
	equal(t, "the runs that the next daemon knows", len(n.open()), 1)
	equal(t, "the cause that it hears", kind(n.end(j).Cause), job.ByNodeLoss)
	equal(t, "the name after the repair", n.currentID(), id)
	if len(n.cgroups()) > 0 {
		equal(t, "whether the job lives", alive(script), false)
	} else {
		must(t, unix.Kill(script, unix.SIGKILL)) // Without cgroups, only the lost record could find it.
	}
	must(t, os.RemoveAll(n.host.ScratchDir))

	must(t, n.Close())
	n.emptyJournal()
	n.open()
	equal(t, "whether the name outlives the last knowledge of a run", n.currentID() == id, false)
}

func TestRunsEndBeforeTheJournalGetsANewName(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	id := n.currentID()
	n.start(n.job(), "echo $$ >ready; exec sleep 600")
	script := n.pid("ready")
	must(t, n.Close())
	must(t, os.Truncate(n.config.Dir+"/id", 0))
	n.open()
	equal(t, "whether the name is the old one, or none", n.currentID() == id || n.currentID() == "", false)
	equal(t, "whether the job lives", alive(script), false)
}
