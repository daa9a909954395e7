package integration

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// onTwoNodes runs checks one after another on a cluster of their own, each as a user in an empty directory.
func onTwoNodes(t *testing.T, checks map[string]func(n1 *lab.Host)) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			n1 := c.Host("n1").In(t)
			defer n1.Must("scancel -u 4001; rm -rf ./*")
			check(n1.As(4001))
		})
	}
}

func TestStepLayouts(t *testing.T) {
	onTwoNodes(t, map[string]func(*lab.Host){
		"ranks": func(n1 *lab.Host) {
			for _, layout := range []struct{ job, step, nodes string }{
				{"-N2 -n6", "", "n1 n1 n1 n2 n2 n2"},
				{"-N2 -n6", "-m cyclic", "n1 n2 n1 n2 n1 n2"},
				{"-N2 --ntasks-per-node=4", "-n7 -m plane=2", "n1 n1 n2 n2 n1 n1 n2"},
				{"-N2 -n6", "-n2", "n1 n2"},
				{"-N2 -n6", "-N1 -n2 --relative=1", "n2 n2"},
				{"-N2 -n6", "-x n1", "n2 n2 n2"},
				{"-m arbitrary -w n1,n1,n1,n2", "-m block", "n1 n1 n1 n2"},
				{"-m arbitrary -w n1,n1,n1,n2", "-m cyclic", "n1 n2 n1 n1"},
			} {
				n1.Prints("salloc -Q "+layout.job+" srun -l "+layout.step+" hostname | sort | cut -d' ' -f2 | xargs",
					layout.nodes)
			}
		},
		"what cannot fit": func(n1 *lab.Host) {
			n1.Refuses("salloc -n2 srun -n3 true", "3 tasks", "2 CPUs", "--overcommit")
			n1.Refuses("salloc -N2 srun -r2 true", "--relative=2")
			n1.Refuses("srun -n2 -o 2 echo lost", "--output=2 is outside the step's 2 tasks", "write ./2")
			n1.Refuses("srun -n2 -i absent cat",
				"absent is unusable (no such file or directory); choose another with --input")
			n1.Prints("srun -n2 -o /proc/out sleep 60 2>&1 | grep -o -e 'with --[a-z]*' -e Killed || true",
				"with --output")
			n1.Refuses("srun -n2 -o /dev/null/%t true", "is unusable (not a directory); choose another with --output")
			n1.Refuses("srun --jobid=9999 true", "Invalid job id")
		},
		"multi-prog": func(n1 *lab.Host) {
			n1.Must(`printf '# Roles\n0 echo boss\n1-2 echo worker %%o of rank %%t\n* hostname\n' >roles; ` +
				`echo '0 true' >short`)
			n1.Prints("srun -N2 -n4 -l --multi-prog roles | sort",
				"0: boss\n1: worker 0 of rank 1\n2: worker 1 of rank 2\n3: n2")
			n1.Refuses("srun -n2 --multi-prog short", "no command for rank 1")
		},
		"binding": func(n1 *lab.Host) {
			n1.Prints("srun -N1 -n2 --cpu-bind=threads nproc", "1\n1")
			n1.Prints("srun -N1 -n8 --cpu-bind=none nproc | uniq", n1.Must("srun -c8 nproc"))
			n1.Says("srun -N1 -n2 --cpu-bind=verbose,threads true 2>&1", "task  1", "mask 0x")
		},
		"memory makes only those wait that name it": func(n1 *lab.Host) {
			srun := "srun -I -n1 --exact --jobid=" + startLongStep(n1, "-N1 -n3 --mem=100M", "-n1 --exact --mem=80M")
			n1.Must(srun + " true; " + srun + " --mem=20M true")
			n1.Refuses(srun+" --mem=30M true", "busy with step")
		},
		"many steps take turns": func(n1 *lab.Host) {
			n1.Prints(`salloc -Q -N1 -n3 bash -c 'for i in {1..20}; do srun -Q -n1 -c$((i%2+1)) echo $i & done; `+
				`wait' | sort -n`, n1.Must("seq 20"))
		},
		"live steps are listed": func(n1 *lab.Host) {
			id := startLongStep(n1, "-N2 -n4", "-J nap")
			n1.Prints("squeue -hs -o '%i %j %N' -j "+id+" | sort", id+".0 nap n[1-2]\n"+id+".batch batch n1")
			n1.Says("scontrol show step "+id+".0", "StepId="+id+".0", "State=RUNNING", "NodeList=n[1-2]",
				"Tasks=4", "Name=nap")
			n1.Becomes("sstat -nP -o JobID,NTasks,MaxRSS -j "+id+" | sed -E 's/[|][1-9][0-9.]*[KM]$//'", id+".0|4")
		},
	})
}

// The output is far more than srun takes through the daemons, and must lose no byte as it changes its way.
func TestBulkOutputLeavesTheDaemonsOut(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	ann := c.Host("n1").As(4001)
	ann.Must(`head -c 20000000 /dev/urandom >noise
		{ srun -w n2 sh -c 'cat noise; gate go; cat noise' >got; echo $? >status; } >/dev/null 2>&1 &`)
	ann.Becomes("cmp got noise && ss -Hte 'dport = 7680' | grep -c uid:4001", "1")
	c.Signal("n1", syscall.SIGSTOP)
	c.Signal("n2", syscall.SIGSTOP)
	ann.Becomes("touch go; cat noise noise | cmp - got && echo whole", "whole")
	c.Signal("n1", syscall.SIGCONT)
	c.Signal("n2", syscall.SIGCONT)
	ann.Becomes("cat status", "0")

	// Where users may not connect to the port, it goes on through the daemons.
	c.Host("n1").Must("ip rule add uidrange 4001-4001 prohibit")
	ann.Must("srun -w n2 cat noise | cmp - noise")
}

func TestStepStreams(t *testing.T) {
	onTwoNodes(t, map[string]func(*lab.Host){
		"input": func(n1 *lab.Host) {
			n1.Prints("seq 100000 | srun -N2 -n3 wc -l", "100000\n100000\n100000")
			n1.Prints("seq 5 | srun -N2 -l --input=1 wc -l | sort", "0: 0\n1: 5")
			n1.Prints("seq 5 | srun -N2 --input=none wc -l", "0\n0")
			n1.Prints("echo a >in0; echo b >in1; srun -N2 -l -i in%t cat | sort; srun -N2 -i in1 cat",
				"0: a\n1: b\nb\nb")
			n1.Refuses("srun -i absent cat", "absent")
		},
		"files": func(n1 *lab.Host) {
			const both = " sh -c 'echo out $SLURM_PROCID; echo err $SLURM_PROCID >&2'"
			n1.Prints("srun -N2 -o o%t -e e%t"+both+"; cat o0 o1 e0 e1; stat -c %u o1",
				"out 0\nout 1\nerr 0\nerr 1\n4001")
			n1.Prints("srun -N2 -n4 -l -o logs/%N"+both+"; sort logs/n2", "2: err 2\n2: out 2\n3: err 3\n3: out 3")
			n1.Prints("srun -N2 -o one"+both+"; sort one", "err 0\nerr 1\nout 0\nout 1")
			n1.Prints("srun -N2 -o 1 -e none"+both+" 2>&1", "out 1")
			n1.Refuses("srun -o /proc/%t true", "/proc/0")
		},
		"every byte": func(n1 *lab.Host) {
			n1.Must("head -c 5000000 /dev/urandom >noise; srun -w n2 cat <noise | cmp - noise")
			n1.Prints("srun -N2 -n4 cat noise | wc -c", "20000000")
			n1.Prints("srun -N2 printf x", "xx")
		},
		"whole lines": func(n1 *lab.Host) {
			n1.Prints(`srun -N2 -n4 sh -c 'yes "$SLURM_PROCID$(printf %9999s .)" | head -n 300' | sort | uniq -c | `+
				`tr -d ' '`, "3000.\n3001.\n3002.\n3003.")
		},
		"a reader that leaves": func(n1 *lab.Host) {
			n1.Prints("{ srun -N2 yes || echo $? >status; } | head -n 1; cat status", "y\n141")
		},
		"a full disk": func(n1 *lab.Host) {
			n1.Refuses("srun echo lost >/dev/full", "output is being lost")
		},
	})
}

func TestStepEndings(t *testing.T) {
	const second = ` sh -c '[ $SLURM_PROCID = 0 ] || exit 3; exec sleep 1000'`
	// inBackground leaves srun's pid in $! once both of its tasks have set the trap.
	inBackground := func(options, trap string) string {
		return `set -m; srun -N2 ` + options + ` sh -c 'trap "` + trap + `; touch up$SLURM_PROCID; while :; ` +
			`do sleep 1000 & wait; done' & gate up0; gate up1; `
	}
	onTwoNodes(t, map[string]func(*lab.Host){
		"the worst status": func(n1 *lab.Host) {
			n1.Prints(`srun -N2 -n4 sh -c 'exit $SLURM_PROCID' 2>errors || echo $?`, "3")
			n1.Says("cat errors", "srun: error: n2: task 3: Exited with exit code 3")
		},
		"kill on bad exit": func(n1 *lab.Host) {
			n1.Prints("srun -N2 -J bad -K"+second+" || echo $?", "3")
			n1.Becomes("sacct -nP -o State,ExitCode --name bad", "FAILED|3:0\nFAILED|3:0")
		},
		"wait": func(n1 *lab.Host) { n1.Refuses("srun -N2 --wait=1"+second, "--wait") },
		"a forwarded signal": func(n1 *lab.Host) {
			n1.Prints(inBackground("", `echo caught; exit" USR1`)+"kill -USR1 $!; wait $! || true", "caught\ncaught")
		},
		"a terminated srun": func(n1 *lab.Host) {
			n1.Prints(inBackground("-J ended", `echo caught; exit" TERM`)+"kill $!; wait $! || true", "caught\ncaught")
			n1.Becomes("sacct -nP -o State --name ended | cut -d' ' -f1", "CANCELLED\nCANCELLED")
		},
		"a killed srun": func(n1 *lab.Host) {
			n1.Must(inBackground("-J killed", `touch term$SLURM_PROCID; exit" TERM`) +
				"kill -9 $!; gate term0; gate term1")
			n1.Becomes("sacct -nP -o State --name killed | cut -d' ' -f1", "CANCELLED\nCANCELLED")
		},
		"a killed salloc": func(n1 *lab.Host) {
			id := n1.Must(`salloc -N2 sh -c 'echo $SLURM_JOB_ID; kill -9 $PPID' || true`)
			n1.Reaches(id, "CANCELLED")
			n1.Says("skerry why "+id, "salloc")
		},
		"a script that does not wait": func(n1 *lab.Host) {
			id := n1.Submit(`--wrap 'srun sh -c "touch up; exec sleep 1000" & gate up'`)
			n1.Becomes("sacct -nP -o State -j "+id+" | cut -d' ' -f1", "COMPLETED\nCOMPLETED\nCANCELLED")
		},
	})
}

func TestAStalledReaderStallsTheTask(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	const size = 200 << 20
	done := make(chan lab.Result, 1)
	go func() {
		done <- c.Host("n1").Run(fmt.Sprintf(`srun -w n2 sh -c 'echo $$ >pid; `+
			`exec head -c %d /dev/zero' | { gate read; wc -c; }`, size))
	}()
	written := 0
	still := 0
	lab.Eventually(t, func() error {
		counters, err := os.ReadFile("/proc/" + strings.TrimSpace(c.Read("work/pid")) + "/io")
		if err != nil {
			return err
		}
		before := written
		written, _ = strconv.Atoi(strings.Fields(string(counters))[3])
		if written != before || written < 1<<20 {
			still = 0
		}
		still++
		if still < 5 {
			return fmt.Errorf("the task still writes, at %d bytes", written)
		}
		return nil
	})
	if written > 8<<20 {
		t.Errorf("the task wrote %d bytes that nobody has read", written)
	}
	c.Write("work/read", "")
	if r := <-done; r.Status != 0 || r.Stdout != fmt.Sprint(size) {
		t.Errorf("want %d bytes, got %s", size, r)
	}
}

func TestSrunAndSallocOutliveTheirDaemons(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	// Each task counts without a pause, so that output is on its way at every restart.
	c.Write("bin/count", "#!/bin/bash\ntouch up$SLURM_PROCID\n"+
		"until [[ -e stop ]]; do echo $((++n)); done\necho last $n\n")
	done := make(chan lab.Result, 1)
	go func() {
		done <- c.Host("n1").Run(`salloc -Q -w n1,n2 sh -c 'srun -l nice count && srun echo next: again' |
			awk '$2 == "again" { print; next } $2 == "last" { print $3 - seen[$1]; next } ` +
			`$2 != ++seen[$1] { print "gap at", $0; exit }'`)
	}()
	c.Host("n3").Must("gate up0; gate up1")
	for name, signal := range map[string]syscall.Signal{"n1": syscall.SIGKILL, "n2": syscall.SIGTERM} {
		c.Signal(name, signal)
		c.StartDaemon(name)
	}
	c.Write("work/stop", "")
	if r := <-done; r.Status != 0 || r.Stdout != "0\n0\nnext: again\nnext: again" || r.Stderr != "" {
		t.Errorf("want every line once, and then the next step; got %s", r)
	}
	c.Host("n3").Becomes("sacct -nP -o State", "COMPLETED\nCOMPLETED\nCOMPLETED")
}

func TestADeadNodeHoldsNoAllocationAndNoSrun(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Top: shortNodeTimeout})
	dead := c.Other(c.AwaitLeader("n1", 3).Leader)
	alive := c.Host(c.Other(dead))
	c.Host(dead).Must("setsid -f salloc -w " + alive.Name + " srun sh -c 'touch first; exec sleep 1000' &>/dev/null; " +
		"gate first")
	done := make(chan lab.Result, 1)
	go func() { done <- alive.Run("srun -w " + dead + " sh -c 'touch second; exec sleep 1000'") }()
	alive.Must("gate second")
	c.Crash(dead)
	if r := <-done; r.Status <= 0 || !strings.Contains(r.Stderr, dead+" went silent") {
		t.Errorf("want a failure that names the node, got %s", r)
	}
	alive.Becomes("squeue -h -w "+alive.Name+"; sinfo -h -o %t -n "+alive.Name, "idle")
}
