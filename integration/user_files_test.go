package integration

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestFilesAndNamesAsUsersWriteThem(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Tables: "[[nodes]]\nnames = \"lgoin\"\ncpus = 0"})
	run := func(name string, check func(*testing.T, *lab.Host)) {
		t.Run(name, func(t *testing.T) { check(t, c.Host("n1").In(t)) })
	}
	run("scripts", func(_ *testing.T, n1 *lab.Host) {
		c.Write("work/dos.sh", "\ufeff\r\n#!/bin/sh\r\n#SBATCH -o ~/logs/dos.out\r\necho hello\r\n")
		n1.Prints("sbatch -QW dos.sh; cat logs/dos.out; test ! -e '~'", "hello")
		c.Write("work/data.sh", "\n#!/bin/sh\nexec tail -n +4 \"$0\"\n\x00\xff\r\n")
		n1.Prints("sbatch -QW -o data.out data.sh; cat data.out", "\x00\xff\r")
	})
	run("directives that are not read", func(_ *testing.T, n1 *lab.Host) {
		c.Write("work/late.sh", "#!/bin/sh\n#SBTACH -t 5\ntrue\n#SBATCH -t 6\n")
		id := n1.Submit("-H late.sh 2>warnings")
		for _, command := range []string{"cat warnings", "skerry show " + id, "skerry show --json " + id} {
			n1.Says(command, "line 2 is ignored", "line 4 is ignored")
		}
		n1.Prints("scancel "+id, "")
	})
	run("host names", func(_ *testing.T, n1 *lab.Host) {
		c.Write("work/hosts", "N1.lab.org slots=2\r\n")
		n1.Prints("SLURM_HOSTFILE=hosts srun hostname", "n1\nn1")
		n1.Prints("salloc -Q -w N1 srun -w N1 hostname", "n1")
		n1.Says("skerry check "+c.Path("etc/skerry.toml")+" || true", `table 2, for "lgoin", matches no node`)
	})
	run("text in listings", func(_ *testing.T, n1 *lab.Host) {
		id := n1.Submit("-W -J 'p|q,\u009b' -A 'p|q' --wrap true")
		n1.Prints("sacct -XnP -o JobName,Account -j "+id, `p\x7cq,\u009b|p\x7cq`)
		n1.Prints("sacct -XnP --delimiter , -o JobName,Account -j "+id, `p|q\x2c\u009b,p|q`)
		n1.Prints("squeue -h -t all -o '%a|%T' -j "+id, `p\x7cq|COMPLETED`)
		n1.Says("sreport -nP cluster AccountUtilizationByUser start=now-1hour end=now+1hour", `|p\x7cq|`)
		n1.Says("skerry show --json "+id, `"name": "p|q,\u009b"`)
	})
	run("an element requeues itself", func(_ *testing.T, n1 *lab.Host) {
		c.Write("work/element.sh", `#!/bin/sh
echo $SLURM_ARRAY_TASK_ID >>runs
[ $SLURM_JOB_ID = $SLURM_ARRAY_JOB_ID ] || exec gate rerun
[ -z "$SLURM_RESTART_COUNT" ] || exec touch rerun
until [ $(wc -l <runs) = 3 ]; do sleep 0.05; done
scontrol requeue $SLURM_JOB_ID
exec gate never
`)
		n1.Reaches(n1.Submit("-a 1-3 element.sh"), "COMPLETED")
		n1.Prints("wc -l <runs", "4")
	})
	run("a job that its user did not cancel", func(t *testing.T, n1 *lab.Host) {
		idOf := func(name string) string { return "$(sacct -XnP -o JobID --name " + name + ")" }
		n1.Refuses("srun -H -I -J hurried true", "busy")
		n1.Says("skerry why "+idOf("hurried"), "was ended because there was no room", "--immediate")
		s := openScreen(t, n1)
		s.typeAndExpect("PS1=$HOSTNAME-job srun -J window --pty sh\n", "n1-job")
		if err := s.shell.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		n1.ComesToSay("skerry why "+idOf("window"), "was ended because the terminal of its srun was closed")
	})
	run("sbcast", func(_ *testing.T, n1 *lab.Host) {
		n1.Refuses("mkfifo pipe; salloc -Q sbcast -f hosts pipe", "is not a plain file")
	})
}

func TestPingOfADaemonThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	leader := c.AwaitLeader("n1", 1).Leader
	other := c.Host(c.Other(leader))
	other.Prints("scontrol ping", "Slurmctld(primary) at "+leader+" is UP")
	c.Signal(leader, syscall.SIGSTOP)
	var pings sync.WaitGroup
	for _, h := range []*lab.Host{other, c.Host(leader)} {
		pings.Go(func() {
			if r := h.Run("scontrol ping"); r.Status != 1 || !strings.HasSuffix(r.Stdout, " is DOWN") {
				t.Errorf("on %s: %s", h.Name, r)
			}
		})
	}
	pings.Wait()
}
