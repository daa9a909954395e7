package integration

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestNodesFormAClusterInAnyOrderAndALateOneJoins(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Unstarted: true})
	for _, name := range []string{"n4", "n2", "n3", "n1"} {
		c.StartDaemon(name)
	}
	c.AwaitIdle()
	first := c.AwaitLeader("n4", 3)
	if !slices.Contains(first.Voters, first.Leader) {
		t.Errorf("the leader is no voter: %+v", first)
	}
	late := c.AddHost("late")
	c.StartDaemon("late")
	c.AwaitIdle()
	late.Prints("srun -w n1 hostname", "n1")
	c.Host("n1").Prints("srun -w late hostname", "late")
}

func TestInitWritesTheOneFileThatEveryNodeNeeds(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	n1 := c.Host("n1")
	initialise := "skerry init --cluster " + c.Name + " --config ../etc/skerry.toml --state ../state/n1"
	n1.Refuses(initialise, "exists", "copy that file")
	n1.Says("rm ../etc/skerry.toml; "+initialise, "port 7680", "skerry install")
	n1.Prints("stat -c %a ../etc/skerry.toml", "600")
	for _, name := range []string{"n3", "n1", "n2"} {
		c.StartDaemon(name)
	}
	c.AwaitIdle()
	c.AwaitLeader("n2", 3)
	c.Host("n2").Prints("srun -N3 hostname | sort | xargs", "n1 n2 n3")
}

func TestWithNoFileANodeIsAClusterOfOne(t *testing.T) {
	t.Parallel()
	h := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true}).Host("n1")
	h.Refuses("squeue", "skerry serve")
	h.Must("test ! -e /etc/skerry/skerry.toml")
	h.Prints(`skerry serve --state ../state/alone --name alone$$ 2>../log/n1.log & daemon=$!
		trap 'kill $daemon; wait $daemon' EXIT
		until sinfo -h -t idle 2>/dev/null | grep -q idle; do sleep 0.05; done
		test "$(sinfo -h -o '%P %c')" = "main* $(nproc)"
		srun echo ran`, "ran")
}

func TestAFormerClusterOfOneIsToldHowToJoin(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Unstarted: true})
	c.Configure(lab.Options{Hosts: []string{"n2"}})
	c.StartDaemon("n2")
	c.AwaitLeader("n2", 1)
	c.Signal("n2", syscall.SIGTERM)
	c.Host("n1").Must("rm ../etc/skerry.toml; " +
		"skerry init --cluster " + c.Name + " --config ../etc/skerry.toml --state ../state/n1")
	c.StartDaemon("n1")
	c.AwaitLeader("n1", 1)
	c.StartDaemon("n2")
	c.Host("n2").Becomes("skerry status | xargs | "+
		"grep -c 'different cluster; to join it, stop skerry on n2 and move "+c.Path("state/n2")+" away'", "1")
	c.Signal("n2", syscall.SIGTERM)
	c.Host("n2").Must("mv ../state/n2 ../state/n2.alone")
	c.StartDaemon("n2")
	c.AwaitIdle()
}

func TestASecondMachineWithANameIsTurnedAway(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	n1 := c.Host("n1")
	id := n1.Submit("-w n2 --wrap 'echo ran >>ran.$SLURM_JOB_ID; gate go'")
	n1.Becomes("cat ran."+id, "ran")
	for duplicate, prepare := range map[string]string{
		"blank": "true",
		"cloned": "mkdir ../state/cloned; cp -r ../state/n2/{node.json,raft} ../state/cloned; " +
			"mkdir ../state/cloned/runs; cp ../state/n2/runs/id ../state/cloned/runs",
	} {
		c.AddHost(duplicate).Must(prepare)
		c.StartDaemon(duplicate, "--name", "n2")
		if log := c.AwaitExit(duplicate); !strings.Contains(log, "n2 is already running at "+c.Host("n2").Address) {
			t.Errorf("the %s machine says: %s", duplicate, log)
		}
	}
	n1.Must("touch go")
	requireRanOnce(n1, id)
}

func TestNoSecondClusterIsFounded(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	n1 := c.Host("n1")
	c.StartDaemon("n1")
	c.StartDaemon("n2")
	n1.ComesToSay("skerry status", "waiting for n3")
	c.StartDaemon("n3")
	sentinels := submitSentinels(n1)
	c.Crash(lab.Names(3)...)
	n1.Refuses("touch empty.toml; skerry serve --config empty.toml --state ../state/n1", "belongs to a cluster",
		"restore the config file")
	c.Wipe("n1")
	c.StartDaemons()
	sentinels.requireIntact(n1)
}
