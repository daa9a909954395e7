package integration

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// restoreOnANewCluster backs a cluster up, founds another on its blank disks, and recovers n1 from the backup.
func restoreOnANewCluster(t *testing.T, meanwhile func(*lab.Host)) (*lab.Cluster, sentinelJobs) {
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	n1 := c.Host("n1")
	sentinels := submitSentinels(n1)
	n1.Must("skerry backup saved")
	c.Crash(lab.Names(3)...)
	for _, name := range lab.Names(3) {
		c.Wipe(name)
	}
	c.StartDaemons()
	c.AwaitIdle()
	meanwhile(n1)
	recoverOn(c, n1, "saved")
	return c, sentinels
}

func TestNodesThatNeverHeldAJobFollowARestoredCluster(t *testing.T) {
	t.Parallel()
	c, sentinels := restoreOnANewCluster(t, func(*lab.Host) {})
	c.Host("n1").ComesToSay("skerry status", "it can take 1 failure")
	c.AwaitIdle()
	c.Host("n2").Prints("skerry status | grep -c 'different cluster' || true", "0")
	c.Crash("n1")
	sentinels.requireIntact(c.Host("n2"))
}

func TestTwoClustersWithJobsAreBothKept(t *testing.T) {
	t.Parallel()
	c, sentinels := restoreOnANewCluster(t, func(h *lab.Host) { h.Submit("-H -J newer --wrap true") })
	for _, h := range c.Hosts() {
		h.ComesToSay("skerry status", "both may hold jobs (the one with n1 was recovered)", "first save each")
	}
	c.Host("n1").Becomes("squeue -h -o %i", sentinels.held)
	c.Host("n2").Becomes("squeue -h -o %j", "newer")
}

// zeroRows overwrites the page of history that has the sentinel, in place.
const zeroRows = `cd ../state/$HOSTNAME; for at in $(grep -abo sentinel history.db | cut -d: -f1); do
	dd if=/dev/zero of=history.db bs=4096 seek=$((at / 4096)) count=1 conv=notrunc status=none; done`

func TestTheLeadersHistoryIsHealedAsItRuns(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	n1 := c.Host("n1")
	n1.Must("sbatch -W -o /dev/null -a 1-30 --wrap true")
	submitSentinels(n1)
	const ended = "sacct -XnP -s COMPLETED -S 2020-01-01 -E now -o JobID,JobName"
	n1.Becomes(ended+" | wc -l", "31")
	before := n1.Must(ended)
	for _, damage := range []string{
		zeroRows,
		// These are the keys of row 20.
		`perl -e 'open F, "+<", "../state/$ARGV[0]/history.db"; local $/; $_ = <F>;
			s/\0{15}\x14/"\0" x 15 . "\x54"/ge or die; seek F, 0, 0; print F' $HOSTNAME`,
		"truncate -s 4096 ../state/$HOSTNAME/history.db",
	} {
		leader := c.Host(c.AwaitLeader("n1", 3).Leader)
		n1.Becomes("grep -l sentinel ../state/*/history.db | wc -l", "3")
		leader.Must(damage)
		if r := n1.Run(ended); r.Status == 0 && r.Stdout != before {
			t.Fatalf("after %s, sacct gives:\n%s", damage, r.Stdout)
		}
		n1.Becomes(ended, before)
	}
	n1.Prints("ls ../state/*/history.db.damaged* | wc -l; skerry status | grep -c 'may lack' || true", "3\n0")
}

func TestTheOnlyCopyIsRescuedAndItsLossIsTold(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	for _, name := range []string{"sound", "rotten", "last"} {
		requireRanOnce(n1, n1.Submit("-J "+name+" "+countingJob))
	}

	// The log is cut short of history, whose later rows must make way for those of new jobs.
	c.Signal("n1", syscall.SIGTERM)
	c.Damage("n1", "raft/*.log", "last")
	c.Damage("n1", "node.json", regexp.MustCompile(`[A-Z2-7]{16}`).FindString(c.Read("state/n1/node.json")))
	n1.Refuses("skerry serve --config ../etc/skerry.toml --state ../state/n1", "is damaged", "skerry recover")
	recoverOn(c, n1, "")
	requireRanOnce(n1, n1.Submit("-J later "+countingJob))
	const names = "sacct -XnP -o JobName | xargs"
	n1.Prints(names, "sound rotten later")

	// After a recovery from a backup the log no longer has these jobs.
	n1.Must("skerry backup saved")
	recoverOn(c, n1, "saved")
	n1.Becomes(names, "sound rotten later")
	c.Signal("n1", syscall.SIGTERM)
	c.Damage("n1", "history.db", "rotten")
	c.StartDaemon("n1")
	n1.Becomes(names, "sound later")
	n1.ComesToSay("skerry status", "sacct may lack jobs")
	n1.Prints("cd ../state/n1; echo raft.aside*", "raft.aside raft.aside.2")
}

func TestTwoDamagedLogsOfThreeAreKeptAndExplained(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	n1 := c.Host("n1")
	n3 := c.Host("n3")
	sentinels := submitSentinels(n3)
	n3.Submit("-H -J latest --wrap true")
	n3.Becomes("grep -l latest ../state/*/raft/*.log | wc -l", "3")
	c.Crash(lab.Names(3)...)
	c.Damage("n1", "raft/*.log", "sentinel")
	c.Damage("n2", "raft/*.log", "sentinel")
	const logs = "cat ../state/n[12]/raft/*.log | cksum"
	damaged := n1.Must(logs)
	c.StartDaemons()
	n1.ComesToSay("skerry status", "damaged or gone on n1, n2", "stop skerry on n3, run `skerry recover` there")
	n1.Prints(logs, damaged)

	recoverOn(c, n3, "")
	n3.ComesToSay("skerry status", "it can take 1 failure")
	n1.Prints("cat ../state/n[12]/raft.aside/*.log | cksum", damaged)
	sentinels.requireIntact(n1)
}

func TestTheJobThatFillsTwoVotersDisksCanBeCancelled(t *testing.T) {
	t.Parallel()
	c := startOnSmallDisks(t)
	withSpace := c.Host(c.AwaitLeader("n1", 3).Leader)
	full := without(lab.Names(3), withSpace.Name)
	sentinels := submitSentinels(withSpace)
	var held []string
	for range 6 {
		held = append(held, withSpace.Submit("-H "+countingJob))
	}
	longName := strings.Repeat("x", 4000)
	sweep := withSpace.Submit("-H -a 1-30 -J " + longName + " --wrap true")
	filler := withSpace.Submit("-N2 -w " + strings.Join(full, ",") + ` -o /dev/null --wrap "srun sh -c '
		while :; do cat /dev/zero >>../state/\$SLURMD_NODENAME/filler; sleep 0.05; done'"`)
	withSpace.ComesToSay("skerry status", "is full on "+strings.Join(full, ", "), "no job is accepted")
	withSpace.Refuses("sbatch --wrap true", "is full on "+full[0], "free some space")

	withSpace.Refuses("scontrol update JobId="+held[0]+" Comment=x", "is full on "+full[0])

	// These cancels take more than the log's file had room for within it.
	withSpace.Must("for i in $(seq 30); do scancel -n " + longName + " " + sweep + "_$i; done")
	withSpace.Must("scancel " + filler + " " + strings.Join(held, " "))
	withSpace.Becomes("sacct -XnP -o State -j "+filler+","+strings.Join(held, ",")+" | cut -d' ' -f1 | uniq",
		"CANCELLED")
	withSpace.Becomes("squeue -h -o %i", sentinels.held)

	for _, name := range full {
		c.Host(name).Must("rm ../state/$HOSTNAME/filler")
	}
	withSpace.Becomes("sbatch -H --wrap true >/dev/null", "")
	sentinels.requireIntact(withSpace)
}
