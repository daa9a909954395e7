package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func awaitVoters(t *testing.T, c *lab.Cluster, from string, want ...string) {
	t.Helper()
	slices.Sort(want)
	lab.Eventually(t, func() error {
		if got := c.AwaitLeader(from, 1).Voters; !slices.Equal(got, want) {
			return fmt.Errorf("the voters are %v, and should be %v", got, want)
		}
		return nil
	})
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

func TestALostVoterIsReplacedAndDeleted(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	// The time that counts is the one in force, and not that of a daemon's start.
	c.Configure(lab.Options{Top: shortNodeTimeout})
	c.Host("n1").Must("skerry reload")
	s := c.AwaitLeader("n1", 3)
	lost := s.Leader
	nonVoter := c.Host(c.Other(s.Voters...))
	sentinels := submitSentinels(nonVoter)
	stranded := nonVoter.Submit("-w " + lost + " --no-requeue --wrap 'touch began; gate never'")
	nonVoter.Becomes("ls began", "began")
	nonVoter.Refuses("scontrol delete NodeName="+lost, "stop skerry on it first")
	c.Crash(lost)
	rest := without(lab.Names(4), lost)
	awaitVoters(t, c, nonVoter.Name, rest...)
	nonVoter.Becomes("scontrol delete NodeName="+lost, "")
	nonVoter.Reaches(stranded, "NODE_FAIL")
	nonVoter.Prints("sinfo -hN -o %N | xargs; skerry status | grep -w "+lost+" || true", strings.Join(rest, " "))

	// The new voter is a real one: the cluster takes a second loss.
	c.Crash(without(rest, nonVoter.Name)[0])
	sentinels.requireIntact(nonVoter)
}

// A wiped voter that passed for its old self would, with a stale one, elect a leader that lacks acknowledged jobs.
func TestAWipedVoterAndAStaleOneElectNobody(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	leader := c.AwaitLeader("n1", 3).Leader
	stale := c.Other(leader)
	wiped := c.Other(leader, stale)
	c.Signal(stale, syscall.SIGTERM)
	c.Host(leader).ComesToSay("skerry status", stale+": not responding")
	sentinels := submitSentinels(c.Host(leader))
	rerun := c.Host(leader).Submit("-w " + wiped + ` --wrap 'echo ran >>rerun; gate go'`)
	c.Host(leader).Becomes("cat rerun", "ran")
	c.Crash(leader, wiped)
	c.Wipe(wiped)
	c.StartDaemon(wiped)
	c.StartDaemon(stale)
	c.Host(wiped).ComesToSay("skerry status", "no leader", "missing: ") // It has waited out several elections.
	c.StartDaemon(leader)
	sentinels.requireIntact(c.Host(wiped))
	c.Host(wiped).Must("touch go")
	c.Host(wiped).Reaches(rerun, "COMPLETED")
	c.Host(wiped).Prints("cat rerun", "ran\nran")
	c.Host(wiped).ComesToSay("skerry status", "it can take 1 failure")
}

func startOnSmallDisks(t *testing.T) *lab.Cluster {
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	for _, h := range c.Hosts() {
		h.Must("mkdir ../state/$HOSTNAME; mount -t tmpfs -o size=32M tmpfs ../state/$HOSTNAME")
		c.StartDaemon(h.Name)
	}
	c.AwaitIdle()
	return c
}

func TestAFullDiskStopsOnlyItsNode(t *testing.T) {
	t.Parallel()
	c := startOnSmallDisks(t)
	full := c.Host(c.AwaitLeader("n1", 3).Leader)
	h := c.Host(c.Other(full.Name))
	sentinels := submitSentinels(h)
	running := h.Submit("-w " + full.Name + " --wrap 'touch began; gate go; exit 3'")
	h.Becomes("ls began", "began")
	full.Refuses("cat /dev/zero >../state/$HOSTNAME/filler", "No space left")

	// Together the scripts are larger than the room that the log keeps in reserve.
	h.Must(`{ echo '#!/bin/sh'; echo 'echo ran >>ran.$SLURM_JOB_ID'; printf '#%0800000d\n'; } >large.sh`)
	var ids []string
	for range 6 {
		ids = append(ids, full.Submit("-o /dev/null large.sh"))
	}
	requireRanOnce(h, ids...)
	h.ComesToSay("skerry status", full.Name+": sick", "no space left", "it can take no more failures")
	h.Must("touch go")
	h.Reaches(running, "FAILED")

	c.Signal(full.Name, syscall.SIGKILL)
	c.StartDaemon(full.Name)
	requireRanOnce(full, full.Submit(countingJob))
	full.Must("rm ../state/$HOSTNAME/filler")
	requireRanOnce(h, h.Submit("-w "+full.Name+" "+countingJob))
	c.Crash(h.Name) // Now every entry needs the node that was full.
	sentinels.requireIntact(full)
}

func TestDamagedFilesAreReplacedFromOtherNodes(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	sentinels := submitSentinels(c.Host("n1"))
	restart := func(h *lab.Host, meanwhile func()) {
		h.ComesToSay("skerry status", "it can take 1 failure")
		c.Signal(h.Name, syscall.SIGTERM)
		meanwhile()
		c.StartDaemon(h.Name)
	}
	const sentinel = "sacct -XnP -o JobName --name sentinel"
	// Every node has its turn, so that in the end no copy is an original.
	for _, h := range c.Hosts() {
		restart(h, func() {
			c.Damage(h.Name, "raft/*.log", "sentinel")
			c.Write("state/"+h.Name+"/history.db", strings.Repeat("no database ", 10_000))
		})
		c.AwaitLog(h.Name, "is damaged")
		h.Becomes("cd ../state/$HOSTNAME; grep -l sentinel raft/*.log history.db | wc -l", "2")
		h.Prints(sentinel, "sentinel")
	}
	// A bad row is found by the leader that reads it, so the node with the good one must not lead.
	for _, h := range c.Hosts()[:2] {
		restart(h, func() { c.Damage(h.Name, "history.db", "sentinel") })
	}
	restart(c.Host("n3"), func() { c.AwaitLeader("n1", 3, "n3") })
	c.Host("n3").Becomes(sentinel, "sentinel")
	sentinels.requireIntact(c.Host("n1"))
}

func TestTwoNodes(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	first := c.Host(c.AwaitLeader("n1", 1).Leader)
	second := c.Host(c.Other(first.Name))
	second.Says("skerry status", "failover needs 3 nodes")
	c.Crash(second.Name)
	requireRanOnce(first, first.Submit("-w "+first.Name+" "+countingJob))
	c.StartDaemon(second.Name)
	requireRanOnce(second, second.Submit("-w "+second.Name+" "+countingJob))

	// A clean stop hands the vote over.
	c.Signal(first.Name, syscall.SIGTERM)
	requireRanOnce(second, second.Submit("-w "+second.Name+" "+countingJob))
	c.StartDaemon(first.Name)
	c.AwaitIdle()

	// If the voter is lost for good, the other has all that was acknowledged.
	sentinels := submitSentinels(first)
	c.Crash(second.Name)
	first.ComesToSay("skerry status", "missing: "+second.Name)
	recoverOn(c, first, "")
	first.Becomes("scontrol delete NodeName="+second.Name, "")
	sentinels.requireIntact(first)
}

func recoverOn(c *lab.Cluster, h *lab.Host, backup string) {
	c.Signal(h.Name, syscall.SIGTERM)
	h.Says("skerry recover --state ../state/$HOSTNAME "+backup, "only voter", "may be lost")
	c.StartDaemon(h.Name)
}

func TestRecoverAfterTheMajorityIsLost(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Top: shortNodeTimeout})
	leader := c.AwaitLeader("n1", 3).Leader
	survivor := c.Host(c.Other(leader))
	third := c.Other(leader, survivor.Name)
	sentinels := submitSentinels(survivor)
	running := survivor.Submit("-w " + survivor.Name + " --wrap 'echo ran >>ran.$SLURM_JOB_ID; gate go'")
	survivor.Becomes("cat ran."+running, "ran")
	survivor.Refuses("skerry recover --state ../state/$HOSTNAME", "stop it first")
	c.Crash(leader, third)
	missing := "missing: " + strings.Join(without(lab.Names(3), survivor.Name), ", ")
	survivor.Becomes(`for command in squeue sinfo sacct 'sbatch --wrap true' 'scancel 1'; do
		{ $command >>printed || echo failed; } 2>&1 & done | grep -c -e '`+missing+`' -e '^failed'`, "10")
	survivor.Prints("cat printed", "")

	recoverOn(c, survivor, "")
	survivor.Must("touch go")
	requireRanOnce(survivor, running)
	next := survivor.Submit(countingJob)
	if id, _ := strconv.Atoi(next); id < 1000 {
		t.Errorf("job %s may have the id of one that was lost", next)
	}

	// The old voters are a majority of the old cluster, and must follow the new one all the same.
	c.StartDaemon(leader)
	c.StartDaemon(third)
	survivor.ComesToSay("skerry status", "it can take 1 failure")
	requireRanOnce(survivor, next)
	c.Crash(survivor.Name)
	sentinels.requireIntact(c.Host(leader))
}

func TestABackupRebuildsAClusterOnBlankDisks(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	h := c.Host(c.Other(c.AwaitLeader("n1", 3).Leader))
	sentinels := submitSentinels(h)
	h.As(4001).Refuses("skerry backup stolen", "permission denied")
	h.Refuses("mkfifo pipe; skerry backup pipe", "not a plain file")
	h.Refuses("skerry backup absent/saved", "in absent: no such file")
	h.Refuses("echo thesis >notes; skerry backup notes", "notes exists and is not a backup")
	h.Refuses("gzip -k notes; skerry backup notes.gz", "notes.gz exists and is not a backup")
	h.Prints("cat notes; zcat notes.gz", "thesis\nthesis")
	h.Must("touch saved; skerry backup saved")
	h.Prints("skerry backup saved >/dev/null; stat -c %a saved; head -c -20 saved >short", "600")
	c.Crash(lab.Names(3)...)
	for _, name := range lab.Names(3) {
		c.Wipe(name)
	}
	h.Refuses("skerry recover --state ../state/$HOSTNAME short", "not a whole backup")
	h.Refuses("skerry recover --state ../state/$HOSTNAME", "no copy of the state")
	recoverOn(c, h, "saved")
	for _, name := range without(lab.Names(3), h.Name) {
		c.StartDaemon(name)
	}
	h.ComesToSay("skerry status", "it can take 1 failure")
	c.AwaitIdle()
	c.Crash(h.Name)
	sentinels.requireIntact(c.Host(c.Other(h.Name)))
}

func TestARebootedNodeReturnsWithANewAddressAndLessMemory(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	detected := strings.NewReplacer("memory = \"16000M\"", "").Replace(c.Read("etc/skerry.toml"))
	c.Write("etc/skerry.toml", detected)
	c.StartDaemons()
	c.AwaitIdle()
	moved := c.Host(c.AwaitLeader("n1", 3).Leader)
	h := c.Host(c.Other(moved.Name))
	id := h.Submit("-w " + moved.Name + " --wrap 'echo ran >>runs; gate go'")
	once := h.Submit("-w " + moved.Name + " --no-requeue --wrap 'echo ran >>once; gate go'")
	h.Becomes("cat runs once", "ran\nran")
	memory := "sinfo -hN -o %m -n " + moved.Name
	before := h.Must(memory)
	c.Crash(moved.Name)
	moved.ChangeAddress("10.77.9.9")
	moved.Must(`awk '/^MemTotal/ { $2 -= 200000 } 1' /proc/meminfo >/run/meminfo; ` +
		`mount --bind /run/meminfo /proc/meminfo; touch go`)
	c.StartDaemon(moved.Name)
	h.Reaches(id, "COMPLETED")
	h.Reaches(once, "NODE_FAIL")
	c.AwaitIdle()
	h.Prints("cat runs once | wc -l; test $("+memory+") -lt "+before+"; srun -w "+moved.Name+" hostname",
		"3\n"+moved.Name)
	c.Crash(h.Name) // It has kept its vote.
	requireRanOnce(moved, moved.Submit("-w "+moved.Name+" "+countingJob))
}

func TestRecoveryDoesNotRerunAJobThatEndedAfterTheBackup(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	const script = ` --wrap 'echo ran >>ran.$SLURM_JOB_ID; gate $SLURM_JOB_NAME'`
	ends := n1.Submit("-J go" + script)
	once := n1.Submit("-J go --no-requeue" + script)
	stays := n1.Submit("-J later" + script)
	n1.Becomes("cat ran.* | wc -l", "3")
	n1.Must("skerry backup saved; touch go")
	requireRanOnce(n1, ends, once)
	requireRanOnce(n1, n1.Submit(countingJob)) // With its launch, the node has been told to forget those.
	recoverOn(c, n1, "saved")
	n1.Becomes("squeue -h -o '%T %r' -j "+ends, "PENDING JobHeldUser")
	n1.Reaches(once, "NODE_FAIL")
	n1.Must("touch later")
	requireRanOnce(n1, stays)
	n1.Prints("cat ran.* | wc -l", "4")
}
