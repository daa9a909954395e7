package integration

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestALostSocketComesBackAndAFrozenDaemonIsNamed(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	h := c.Host("n1")
	id := h.Submit("-o out --wrap 'rm -r /run/skerry; srun touch found; gate frozen; srun echo thawed'")
	h.Must("gate found")
	h.As(4001).Prints("squeue -ho %i", id)

	// This call must outlast the freeze.
	slow := make(chan lab.Result, 1)
	go func() { slow <- h.Run("sbatch -Q -W --wrap 'touch waiting; gate found-late'") }()
	h.Must("gate waiting")

	c.Signal("n1", syscall.SIGSTOP)
	h.Must("touch frozen")
	var commands sync.WaitGroup
	for command, phrase := range map[string]string{
		"squeue":                     "stopped or hung",
		"skerry status":              "stopped or hung",
		"sbatch -J late --wrap true": "may have been accepted",
	} {
		commands.Go(func() {
			if r := h.Run(command); r.Status != 1 || !strings.Contains(r.Stderr, phrase) {
				t.Errorf("%s: want an error with %q, got %s", command, phrase, r)
			}
		})
	}
	commands.Wait()
	h.ComesToSay("cat out", "srun: waiting, because")
	c.Signal("n1", syscall.SIGCONT)
	h.Reaches(id, "COMPLETED")
	h.Says("cat out", "thawed")
	h.Must("touch found-late")
	if r := <-slow; r.Status != 0 {
		t.Errorf("sbatch --wait: %s", r)
	}
	h.Prints("sacct -Xn --name late", "")
}

func TestHistoryIsDeletedOnlyOnceConfirmed(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	h := c.Host("n1")
	const records = "sacct -Xn | wc -l"
	restart := func() {
		c.Signal("n1", syscall.SIGTERM)
		c.StartDaemon("n1")
	}
	h.Must("sbatch -W -a 1-3 --wrap true; touch ended")

	c.Configure(lab.Options{Tables: "[partitions.fresh]"})
	c.Signal("n1", syscall.SIGHUP)
	h.Becomes("sinfo -ho %R", "fresh")
	c.Configure(lab.Options{Top: "no_such_key = 1"})
	c.Signal("n1", syscall.SIGHUP)
	c.AwaitLog("n1", "no_such_key")
	h.ComesToSay("skerry status", "its config file was not reloaded, as line 4")

	c.Configure(lab.Options{Top: "keep_history = 1"})
	h.Refuses("skerry reload --yes", "line 4", `as in "180d"`, "nothing was changed")
	restart()
	h.ComesToSay("skerry status", "keep_history in its config file has no clear unit")

	h.Becomes("find ended -not -newermt '2 seconds ago'", "ended")
	c.Configure(lab.Options{Top: `keep_history = "1s"`})
	c.Signal("n1", syscall.SIGHUP)
	h.ComesToSay("skerry status", "not reloaded: keep_history would delete")
	restart()
	h.ComesToSay("skerry status", "not reloaded: keep_history would delete 3 records")
	h.Refuses("skerry reload", "would delete 3 records", "--yes")
	h.Prints(records, "3")
	h.Says("skerry reload --yes 2>&1", "would delete 3 records", "+ keep_history")
	h.Becomes(records, "0")
	restart()
	h.Says("skerry reload", "Nothing changed")
}

func TestAnUnclearPeriodOfTheLastReleaseIsWithdrawn(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Top: `keep_history = "6m"`, Unstarted: true})
	for _, name := range lab.Names(2) {
		c.StartDaemonAs([]string{lab.Released(t)}, name)
	}
	c.AwaitIdle()
	old := c.Host(c.AwaitLeader("n1", 1).Leader)
	old.Says("sreport cluster Utilization start=now-60 end=now 2>&1", "time spent down counts as Idle")
	upgraded := c.Other(old.Name)
	c.Signal(upgraded, syscall.SIGTERM)
	c.StartDaemon(upgraded)
	// The old node's file still says six minutes, which is no longer in force.
	old.ComesToSay("skerry status", old.Name+": its config file differs")
	old.Says("skerry reload", "+ keep_history = 6:00")
	c.Host(upgraded).Must(lab.Released(t) + " sbatch -W --wrap true")
}

func TestAFailedLookUpLiftsNoLimit(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Tables: "[limits.groups.g5000]\ncpus = 1"})
	c.Write("bin/getent", fmt.Sprintf(`#!/bin/sh
cd %s
shift; database=$1; shift
echo $database >>lookups
[ -e away ] && [ "$*" != 0 ] && exit 2 # Root is in the local files.
[ -e broken ] && exit 1
for id; do
	case $database in
	passwd) echo "u$id:x:$id:$id::/home/u$id:/bin/sh" ;;
	group) echo "g$id:x:$id:" ;;
	esac
done
`, c.Path("work")))
	var groups []int
	for gid := range 200 {
		groups = append(groups, 5000+gid)
	}
	root := c.Host("n1")
	ann := root.As(4001, groups...)
	bob := root.As(4002, 5000)
	ann.Must("squeue; sinfo; sacct; test ! -e lookups")
	ann.Refuses("sbatch -c4 --wrap true", "u4001")
	root.Prints("cat lookups", "passwd\ngroup")

	root.Must("touch broken")
	bob.Refuses("sbatch -c4 --wrap true", "user 4002 cannot be looked up", "getent passwd")
	bob.Prints("squeue -h", "")
	root.Must("srun true")

	// A directory that is away may say that there is no such entry, and a new daemon remembers none.
	root.Must("mv broken away")
	c.Signal("n1", syscall.SIGTERM)
	c.StartDaemon("n1")
	root.Must("srun true")
	bob.Refuses("sbatch -c4 --wrap true", "g5000 has a limit and cannot be looked up")
}

func TestMailIsKeptUntilItCanBeSent(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Top: `mail_command = "post --password=private"`})
	h := c.Host("n1")
	h.ComesToSay("skerry check", "mail_command, post, cannot be run")
	h.Must("sbatch -W --mail-type=END --wrap 'true " + strings.Repeat("x", 2000) + "'")
	h.As(4001).ComesToSay("skerry status", "n1: cannot send mail, as mail_command is not found, and keeps 1 mail")
	c.Signal("n1", syscall.SIGTERM)
	c.Write("bin/post", "#!/bin/sh\ncat >>"+c.Path("work/mail")+"\n")
	c.StartDaemon("n1")
	h.Becomes("skerry why 1 | grep -c mail || :", "0")
	h.Prints("grep -c ^Subject: mail", "1")
	h.Prints("awk 'length > 998' mail", "")
}

func TestDownTimeIsNotIdle(t *testing.T) {
	t.Parallel()
	h := lab.Start(t, lab.Options{Hosts: lab.Names(1)}).Host("n1")
	h.Must("scontrol update NodeName=n1 State=DOWN Reason=fan")
	h.Becomes("sreport -nP -t percent cluster Utilization start=now-2 end=now format=Down,Idle", "100.00%|0.00%")
}
