package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestReloadChangesTheClusterAndAStaleFileDoesNot(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	h := c.Host(c.Other(c.AwaitLeader("n1", 3).Leader))
	h.Must("cp -p ../etc/skerry.toml ../etc/stale.toml")
	running := h.Submit("-N3 --wrap 'echo ran >>ran.$SLURM_JOB_ID; gate go'")
	h.Reaches(running, "RUNNING")
	c.Configure(lab.Options{Tables: `[islands]
		east = "n1"
		west = "n[2-3]"
		[partitions.main]
		nodes = "n[1-3]"
		default = true
		[partitions.debug]
		nodes = "n1"
		max_time = "1h"
		[limits]
		nodes_per_job = 2`})
	wide := h.Submit("-N3 --hold --wrap :")
	stranded := "! job " + wide + " of root can never start: "
	h.Says("skerry reload --dry-run", "+ limits.nodes_per_job = 2", stranded, "! job "+running+" of root will run on")
	h.As(4001).Refuses("skerry reload --dry-run", "permission denied")
	h.Prints("sinfo -h -o %P", "main*")
	h.Says("skerry reload", "east", "debug", "nodes_per_job", stranded)
	inForce := func(h *lab.Host) {
		h.Becomes("sinfo -h -p debug -o '%N %l'", "n1 1:00:00")
		h.Refuses("sbatch -N3 --wrap true", "2")
		h.Says("skerry status", "east", "west")
	}
	inForce(h)
	h.Says("skerry reload", "Nothing changed")

	good := c.Read("etc/skerry.toml")
	c.Write("etc/skerry.toml", strings.Replace(good, "= 2", "= 3", 1)+"nodes_per_jb = 3\n")
	h.Refuses("skerry reload", "nodes_per_jb", "nothing was changed")
	inForce(h)
	c.Write("etc/skerry.toml", "port = 7000\n"+good)
	h.Says("skerry reload", "port has changed, and is not in force")
	c.Write("etc/skerry.toml", good)

	// Whoever leads after this has the stale file, as has the node that joins.
	c.AddHost("n4")
	for _, name := range lab.Names(4) {
		c.Signal(name, syscall.SIGTERM)
	}
	for _, name := range lab.Names(4) {
		c.StartDaemon(name, "--config", c.Path("etc/stale.toml"))
	}
	inForce(c.Host("n4"))
	h.ComesToSay("skerry status", "n[1-4]: its config file differs", "n4: in no declared island")

	// The printed settings, with the keys that they lack, are a file that changes nothing. Version 1 undoes it.
	const restore = "{ grep -E '^(secret|peers) ' ../etc/skerry.toml; skerry config %s; } >../etc/stale.toml; "
	h.Says(fmt.Sprintf(restore, "")+"skerry reload --dry-run", "Nothing would change")
	h.Says(fmt.Sprintf(restore, "1")+"skerry reload --dry-run", "- limits.nodes_per_job", "job "+wide+" can now start")
	h.As(4001).Prints("skerry config --list | awk '{print $1, $NF}'", "VERSION USER\n1 skerry\n2 root")
	h.Must("touch go")
	requireRanOnce(h, running)
}
