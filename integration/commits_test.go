package integration

import (
	"fmt"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestAnAcknowledgedSignalArrivesOnceAcrossAFailover(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(5)})
	leader := c.AwaitLeader("n1", 5).Leader
	worker := c.Host(c.Other(leader))
	desk := c.Host(c.Other(leader, worker.Name))
	ann := desk.As(1001)
	desk.Must("chmod 777 .")
	id := ann.Submit("-w " + worker.Name + " " + countsSignals)
	desk.Becomes("wc -l <got."+id, "0")
	desk.As(1002).Refuses("scancel -b -s USR1 "+id, "denied")

	worker.Unplug()
	ann.Must("scancel -b -s USR1 " + id)
	c.Crash(leader)
	worker.Replug()
	desk.Becomes("cat got."+id, "USR1")

	// A restart repeats nothing: the next signal to arrive is the second.
	c.Signal(worker.Name, syscall.SIGKILL)
	c.StartDaemon(worker.Name)
	ann.Must("scancel -b -s USR1 " + id)
	desk.Becomes("xargs <got."+id, "USR1 USR1")
	desk.Must("touch go")
	desk.Reaches(id, "COMPLETED")
	desk.Prints("xargs <got."+id, "USR1 USR1")
}

func TestRulesHoldUnderConcurrentCalls(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Tables: "[limits]\nqueued_jobs = 5\nmax_extension = \"10m\"\n"})
	n1 := c.Host("n1")
	n1.Must("chmod 777 .")
	// together runs a command several times at once, and prints how often it succeeded.
	together := func(times int, command string) string {
		return fmt.Sprintf("for i in $(seq %d); do { %s >/dev/null 2>&1 && echo ok; } & done | wc -l", times, command)
	}
	for day := 1; day <= 5; day++ {
		create := fmt.Sprintf("scontrol create reservation Nodes=n3 Users=root StartTime=now+%ddays Duration=60", day)
		n1.Prints(together(4, create), "1")
	}
	n1.Prints("scontrol -o show reservations | wc -l", "5")

	ann := n1.As(1001)
	bob := n1.As(1002)
	ann.Prints(together(12, "sbatch -H --wrap true"), "5")

	a := bob.Submit("-H --wrap true")
	b := bob.Submit("-H --wrap true")
	bob.Prints(fmt.Sprintf("for pair in '%s %s' '%[2]s %[1]s'; do set -- $pair; "+
		"{ scontrol update JobId=$1 Dependency=afterok:$2 2>/dev/null && echo ok; } & done | wc -l", a, b), "1")

	running := bob.Submit("-w n1 -t 5" + forever)
	bob.Reaches(running, "RUNNING")
	bob.Prints(together(6, "scontrol update JobId="+running+" TimeLimit=+3"), "3")
	bob.Prints("squeue -h -o %l -j "+running, "14:00")

	// Taking off more time than is left would kill the job.
	bob.Refuses("scontrol update JobId="+running+" TimeLimit=-60", "cannot be taken off", "scancel")
	bob.Prints("scontrol update JobId="+running+" TimeLimit=-4; squeue -h -o '%T %l' -j "+running, "RUNNING 10:00")
}

func TestLargeRequestsReachTheirNodes(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), CPUs: 32, MemoryMB: 64000})
	n1 := c.Host("n1")
	first := n1.Submit("-W -o /dev/null --wrap true")
	array := n1.Submit("-a 1-32 -d afterok$(printf ':" + first + "%.0s' $(seq 10000)) -o /dev/null --wrap true")
	n1.Becomes("sacct -XnP -o State -j "+array+" | uniq -c | xargs", "32 COMPLETED")

	n1.Refuses("sbatch -d afterok:"+array+"_99 --wrap true", "there is no job "+array+"_99")

	// Cancelling an array of the largest size leaves one record for it, and one for the array that waited.
	held := n1.Submit("-H -a 1-1000000 --wrap true")
	waiter := n1.Submit("-d aftercorr:" + held + " -a 1-1000000 --wrap true")
	n1.Prints("scancel "+held+"; squeue -h; sacct -XnP -o JobID,State -j "+waiter, waiter+"_[1-1000000]|CANCELLED")
}

func TestAJobWhoseStartNeverArrivedWaitsAgain(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Top: shortNodeTimeout})
	leader := c.Host(c.AwaitLeader("n1", 3).Leader)
	worker := c.Host(c.Other(leader.Name))
	// It is given the job before its silence is noticed.
	c.Signal(worker.Name, syscall.SIGSTOP)
	id := leader.Submit("--no-requeue -w " + worker.Name + " " + countingJob)
	leader.Reaches(id, "RUNNING")
	leader.ComesToSay("skerry why "+id, "held up on "+worker.Name, "not responding")
	c.Crash(worker.Name)
	leader.Reaches(id, "NODE_FAIL")
	c.StartDaemon(worker.Name)
	requireRanOnce(leader, id)
}

func TestARecoveryHoldsWhatMayHaveMovedOn(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	n1.Must("chmod 777 .; scontrol update NodeName=n1 State=DRAIN Reason=later")
	ann := n1.As(1001)
	ran := ann.Submit(countingJob)
	cancelled := ann.Submit(countingJob)
	wanted := ann.Submit("-b now+1hour " + countingJob)
	n1.Must("skerry backup saved; scancel " + cancelled + "; scontrol update NodeName=n1 State=RESUME")
	requireRanOnce(n1, ran)

	recoverOn(c, n1, "saved")
	n1.Must("scontrol update NodeName=n1 State=RESUME")
	requireRanOnce(n1, n1.Submit(countingJob))
	ann.Prints("squeue -h -o %r | uniq -c | xargs", "3 JobHeldUser")
	ann.Says("skerry why "+ran, "recovered from a backup", "scontrol release "+ran)
	n1.Says("skerry status", "3 jobs held since the recovery")
	ann.Prints("skerry events | grep -o 'node [a-z]*\\|cluster recover' | xargs",
		"node drain cluster recover node resume")
	ann.Must("scontrol update JobId=" + wanted + " StartTime=now; scontrol release " + wanted)
	requireRanOnce(n1, wanted)
	n1.Prints("cat ran."+ran+"; ls ran."+cancelled+" 2>/dev/null || true", "ran")
}
