package integration

import (
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// countsSignals is a job that adds a line to its own file for each USR1, until the gate opens.
const countsSignals = `-o /dev/null --wrap 'trap "echo USR1 >>got.$SLURM_JOB_ID" USR1; : >got.$SLURM_JOB_ID
	until [ -e go ]; do sleep 0.05; done'`

func TestTheLastReleaseIsUpgradedNodeByNodeUnderJobs(t *testing.T) {
	t.Parallel()
	const tables = "[web]\nlisten = \"127.0.0.1:7681\""
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Tables: tables, Unstarted: true})
	n1 := c.Host("n1")
	old := []string{lab.Released(t)}
	for _, name := range lab.Names(3) {
		c.StartDaemonAs(old, name)
	}
	c.AwaitIdle()
	upgrade := func(name string) {
		c.Signal(name, syscall.SIGTERM)
		c.StartDaemon(name)
	}
	n1.Says("skerry events", "No events are recorded", "format 1")
	sentinels := submitSentinels(n1)
	wide := n1.Submit(`-N3 -o out --wrap 'srun sh -c "touch began.\$SLURM_PROCID; gate go; echo before"; ` +
		`srun echo after; exit 5'`)
	counter := n1.Submit("-w n2 " + countsSignals)
	first := n1.Submit("-H -a 1-4 -o /dev/null --wrap 'exit $((SLURM_ARRAY_TASK_ID % 2))'")
	second := n1.Submit("-a 1-4 -d aftercorr:" + first + " -o /dev/null --wrap true")
	n1.Becomes("ls began.* got.* | wc -l", "4")

	// The commands are the new ones throughout, as they are between the copy of a binary and its daemon's restart.
	upgrade("n1")
	requireRanOnce(n1, n1.Submit("-w n1 "+countingJob), n1.Submit("-w n2 "+countingJob))
	n1.ComesToSay("skerry status", "n1: runs version", "n[2-3]: runs version")
	n1.Refuses("sbatch --open-mode=truncate --wrap true", "upgrade skerry")
	n1.Must("scontrol release " + first + "_1," + first + "_2")

	// n3 holds the old format even while it is off, and may come back with the old release.
	upgrade("n2")
	c.Signal("n3", syscall.SIGTERM)
	n1.ComesToSay("skerry status", "n3: holds the cluster at format 1", "upgrade skerry there")
	n1.Refuses("sbatch --open-mode=truncate --wrap true", "n3", "upgrade skerry there", "scontrol delete NodeName=n3")
	n1.Says("skerry events", "No events are recorded", "format 1")
	n1.Becomes("sinfo -h -n n2 -o %T", "mixed")
	n1.Must("scancel -b -s USR1 " + counter)
	n1.Becomes("cat got."+counter, "USR1")
	c.StartDaemonAs(old, "n3")
	requireRanOnce(n1, n1.Submit("-w n3 "+countingJob))

	upgrade("n3")
	n1.Becomes("sbatch --open-mode=truncate -o /dev/null --wrap true >/dev/null && "+
		"skerry status | grep -c format || true", "0")
	n1.Says("skerry events", "n[1-3]: the log is now of format 2")
	n1.Must("scancel -b -s USR1 " + counter + "; scontrol release " + first)
	n1.Becomes("xargs <got."+counter, "USR1 USR1")
	n1.Must("touch go")
	n1.Reaches(wide, "FAILED")
	n1.Prints("xargs <out; sacct -XnP -o ExitCode -j "+wide, "before before before after after after\n5:0")
	n1.Becomes("sacct -XnP -o State -j "+second+"_1,"+second+"_3 | cut -c1-9 | uniq; "+
		"sacct -XnP -o State -j "+second+"_2,"+second+"_4 | uniq",
		"CANCELLED\nCOMPLETED")
	sentinels.requireIntact(n1)

	// The voters agree: each gives the same history when it leads.
	const history = "sacct -DnP -S 2020-01-01 -o JobID,State,ExitCode,Start,End,NodeList"
	n1.Becomes("squeue -h", "")
	want := n1.Must(history)
	for range 2 {
		leader := c.AwaitLeader("n1", 3).Leader
		upgrade(leader)
		n1.Becomes(history, want)
		n1.Becomes(webGet+"/usage.csv | cut -d, -f1,2", n1.Must("skerry usage --csv | cut -d, -f1,2"))
	}

	c.Signal("n3", syscall.SIGTERM)
	c.StartDaemonAs(old, "n3")
	if log := c.AwaitExit("n3"); !strings.Contains(log, "upgrade skerry") {
		t.Errorf("the old release ended with:\n%s", log)
	}
	c.StartDaemon("n3")
	requireRanOnce(n1, n1.Submit("-w n3 "+countingJob))
}

func TestTheLastReleasesCommandsWorkOnAnUpgradedCluster(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	n1 := c.Host("n1")
	n1.Must("mkdir old; cp " + lab.Released(t) + " old; old/skerry link $PWD/old")
	n1.Prints(`PATH=$PWD/old:$PATH; sbatch -W -Q -N2 -o out --wrap 'srun hostname'; sort out | xargs; `+
		`sacct -XnP -o State`, "n1 n2\nCOMPLETED")
}
