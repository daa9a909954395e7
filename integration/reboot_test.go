package integration

import (
	"os"
	"slices"
	"strings"
	"testing"

	"skerry/integration/lab"
)

// standInReboot only leaves a file, on which the test cuts the host's power. With pretended hardware, a new daemon
// counts as a new boot.
func standInReboot(c *lab.Cluster) string {
	return "reboot_command = 'cd " + c.Path("work") + "; test ! -e broken && touch reboot.$SLURMD_NODENAME'"
}

func startRebootable(t *testing.T, hosts int, top string) *lab.Cluster {
	c := lab.Start(t, lab.Options{Hosts: lab.Names(hosts), Unstarted: true})
	c.Configure(lab.Options{Top: top, Nodes: standInReboot(c)})
	c.StartDaemons()
	c.AwaitIdle()
	return c
}

// cutPowerOfNext waits until a node has run its command, crashes it, and requires that the others go on without it.
func cutPowerOfNext(t *testing.T, c *lab.Cluster) string {
	t.Helper()
	var name string
	lab.Eventually(t, func() error {
		name = strings.TrimPrefix(c.Hosts()[0].Run("ls reboot.*").Stdout, "reboot.")
		return os.Remove(c.Path("work/reboot." + name)) // It fails too if there are several.
	})
	other := c.Host(c.Other(name))
	if leader := c.AwaitLeader(other.Name, 1).Leader; leader == name {
		t.Fatalf("%s ran its command while it led", name)
	}
	c.Crash(name)
	other.Prints("sinfo -h -n "+name+" -o %t", "boot^")
	other.Submit("--hold --wrap :")
	other.Prints(problemsThatMatter, "[]")
	return name
}

func TestEveryNodeRebootsInTurnWithoutCostingTheMajorityOrAJob(t *testing.T) {
	t.Parallel()
	c := startRebootable(t, 3, "")
	leader := c.AwaitLeader("n1", 3).Leader
	busy := c.Other(leader)
	h := c.Host(busy)
	running := h.Submit("-w " + busy + " --wrap 'echo ran >>ran.$SLURM_JOB_ID; gate go'")
	h.Reaches(running, "RUNNING")

	h.As(4001).Refuses("scontrol reboot ALL", "permission denied")
	h.Must("scontrol reboot " + busy)
	h.Prints("sinfo -h -t reboot -o '%N %T %E'", busy+" mixed@ reboot requested")
	h.Must("scontrol cancel_reboot " + busy)
	h.Prints("sinfo -h -t reboot -o %N", "")

	h.Must("scontrol reboot ASAP reason=kernel ALL")
	h.Prints("sinfo -h -n "+busy+" -o '%t %E'", "drng@ kernel")
	waiting := h.Submit("-w " + busy + " --wrap 'echo ran >>ran.$SLURM_JOB_ID'")
	var order []string
	for range 3 {
		if len(order) == 2 {
			h.Prints("squeue -h -j "+waiting+" -o %T", "PENDING")
			h.Must("touch go")
		}
		name := cutPowerOfNext(t, c)
		order = append(order, name)
		c.StartDaemon(name)
	}
	if want := []string{c.Other(leader, busy), leader, busy}; !slices.Equal(order, want) {
		t.Errorf("the nodes rebooted in the order %v, want %v", order, want)
	}
	requireRanOnce(h, running)
	requireRanOnce(h, waiting)
	c.AwaitIdle()
	h.Says("skerry events", "node reboot ", "node cancel_reboot", "node reboot_issued", "node rebooted")
}
