package integration

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"skerry/integration/lab"
)

const (
	detachKey = "\x1c"
	// thenStatus follows a command that is typed. Its echo does not hold the text that it prints.
	thenStatus = "; echo status=$?\n"
	// inShell starts a shell whose prompt names the host that it was started on.
	inShell = "PS1=$HOSTNAME-job SHELL=/bin/sh skerry shell "
)

func (s *screen) resize(rows, columns uint16) {
	s.t.Helper()
	if err := pty.Setsize(s.master, &pty.Winsize{Rows: rows, Cols: columns}); err != nil {
		s.t.Fatal(err)
	}
}

// closeWindow does what a terminal's window does as it closes.
func (s *screen) closeWindow() {
	s.t.Helper()
	if err := s.shell.Signal(syscall.SIGHUP); err != nil {
		s.t.Fatal(err)
	}
}

func TestAShellOutlivesItsTerminalAndTheDaemons(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	leader := c.AwaitLeader("n1", 3).Leader
	home := c.Other(leader)
	h := c.Host(home).As(nobody)

	first := openScreen(t, h)
	first.typeAndExpect(inShell+"-J dev -w "+leader+thenStatus, "job 1 runs on "+leader, home+"-job")
	first.typeAndExpect("kept=$((6*7)); stty size; grep -c job_1 /proc/self/cgroup >in-job; echo seen$kept\n",
		"24 200", "seen42")
	h.Prints("squeue -h -o '%j %l %T'; ls", "dev 8:00:00 RUNNING\nin-job")
	first.typeAndExpect("skerry attach"+thenStatus, "in the shell of job 1 already", "status=1")
	first.typeAndExpect("gate go; seq 100000; touch printed; echo done$kept\n", "gate go")
	first.typeAndExpect(detachKey, "detached from job 1", "status=0")
	h.Must("touch go; gate printed")

	for _, other := range []*lab.Host{c.Host(home), c.Host(home).As(4001)} {
		other.Refuses("skerry attach 1", "only its owner")
		other.Refuses("skerry attach dev", `you have no shell named "dev"`)
		other.Refuses("skerry ssh-proxy 1", "only its owner")
		other.Refuses("skerry forward 1 8888", "only its owner")
	}

	second := openScreen(t, c.Host(c.Other(leader, home)).As(nobody))
	second.resize(40, 90)
	second.typeAndExpect("skerry attach"+thenStatus, "99000", "done42")
	second.typeAndExpect("stty size\n", "40 90")
	second.resize(50, 132)
	second.typeAndExpect("until stty size | grep 132; do sleep 0.05; done\n", "50 132")

	c.Signal(leader, syscall.SIGKILL)
	c.AwaitLeader(home, 2, leader)
	second.typeAndExpect("echo after$kept\n")
	c.StartDaemon(leader)
	second.typeAndExpect("", "after42")

	first.typeAndExpect("skerry attach 1"+thenStatus, "after42")
	second.typeAndExpect("", "another terminal has attached", "status=0")
	first.closeWindow()
	h.Becomes("squeue -hs -o %j", "batch")
	second.typeAndExpect("skerry attach dev"+thenStatus, "after42")
	second.typeAndExpect("exit $kept\n", "status=42")
	h.Becomes("sacct -nP -o JobName,State,ExitCode -j 1 | uniq",
		"dev|FAILED|42:0\nbatch|FAILED|42:0\nattach|COMPLETED|0:0")
}

func TestShellsAndSattach(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), CPUs: 16})
	uid := 4000
	run := func(name string, check func(*lab.Host, *screen)) {
		uid++ // Each has a user of its own, whose queue it leaves empty.
		user := c.Host("n1").As(uid)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := user.In(t)
			check(h, openScreen(t, h))
			h.Becomes("squeue -h --me", "")
		})
	}
	run("steps and commands", func(h *lab.Host, s *screen) {
		s.typeAndExpect("stty -g >modes; "+inShell+"--pty -N2"+thenStatus, "n1-job")
		s.typeAndExpect("srun --immediate -l hostname </dev/null | sort\n", "0: n1", "1: n2")
		s.typeAndExpect("skerry shell sh -c 'echo nodes=$SLURM_NNODES; exit 3'"+thenStatus, "nodes=1", "status=3")
		s.typeAndExpect("exit 0\n", "status=0")
		s.typeAndExpect("stty -g | cmp - modes"+thenStatus, "status=0")
		s.typeAndExpect("skerry shell absent"+thenStatus, "not found", "status=127")
		s.typeAndExpect("skerry shell -D /absent"+thenStatus, "/absent is unusable", "status=1")
		h.Refuses("skerry shell", "no terminal", "--detach")
		h.Refuses("skerry shell --detach -o out", "--output", "for a step")
	})
	run("a full-screen program", func(_ *lab.Host, s *screen) {
		const enter, leave = "\x1b[?1049h", "\x1b[?1049l"
		s.typeAndExpect(inShell+thenStatus, "n1-job")
		s.typeAndExpect(`sh -c 'printf "\033[?1049h\033[5;9Hpage$((6*7))"; trap "stty size; exit" WINCH; `+
			`while sleep 0.05; do :; done'`+"\n", enter, "page42")
		s.typeAndExpect(detachKey, leave, "status=0")
		s.resize(30, 100)
		s.typeAndExpect("skerry attach"+thenStatus, enter, "page42", "30 100")
		s.typeAndExpect("exit\n", leave, "status=0")
	})
	run("the end of the job", func(h *lab.Host, s *screen) {
		one := h.Must("skerry shell --detach -J one")
		two := h.Must("skerry shell --detach -J two --hold")
		h.Reaches(one, "RUNNING")
		h.Refuses("skerry logs "+one, "is a shell", "skerry attach "+one)
		h.Refuses("skerry attach", "several shells", one+"  one", "running on n", two+"  two", "pending")
		s.typeAndExpect("skerry attach one"+thenStatus, "$ ")
		s.typeAndExpect(`sh -c 'trap "sleep 0.3; touch saved; exit" TERM; echo $((6*7)); sleep 1000 & wait'`+"\n", "42")
		h.Must("scancel " + one + " " + two)
		s.typeAndExpect("", "Job "+one+" was cancelled", "status=1")
		h.Must("gate saved")
	})
	run("an interrupted wait", func(h *lab.Host, s *screen) {
		s.typeAndExpect("skerry shell --hold\n", "queued and waiting")
		s.typeAndExpect("\x03", "has been revoked")
		h.Prints("squeue -h --me", "")
		s.typeAndExpect("skerry shell --hold\n", "queued and waiting")
		s.closeWindow()
	})
	run("sattach", func(h *lab.Host, _ *screen) {
		id := h.Submit(`-N2 -n3 -o srun.out --wrap 'sleep 1000 | { srun sh -c "echo early; touch rank\$SLURM_PROCID
			read line; echo \$line >&2; exit 3"; scancel $SLURM_JOB_ID; }'`)
		h.Must("gate rank0; gate rank1; gate rank2")
		step := " " + id + ".0"
		h.Says("sattach --layout"+step, "\t3 tasks, 2 nodes (n[1-2])\n\n\tNode 0 (n1), 2 task(s): 0 1 \n")
		h.Refuses("sattach "+id+".7", "Invalid job id specified")
		h.Refuses("sattach "+id+".batch", "skerry logs")
		h.Refuses("sattach --output-filter=3"+step, "outside the step's 3 tasks")
		c.Host("n1").Refuses("sattach"+step, "only its owner")
		const script = `echo first | sattach -l --input-filter=1 --output-filter=2 --error-filter=1 %s >one 2>&1 &
			until grep -q first one; do sleep 0.05; done
			echo second | sattach -l %[1]s 2>&1 | grep -v error: | sort | xargs || echo status=$?
			wait $! || grep -v error: one | sort | xargs`
		h.Prints(fmt.Sprintf(script, step),
			"0: early 0: second 1: early 1: first 2: early 2: second\nstatus=3\n1: first 2: early")
		h.Becomes("grep -cx -e early -e first -e second srun.out", "6")
	})
	run("sattach --pty", func(h *lab.Host, s *screen) {
		s.typeAndExpect("PS1=$HOSTNAME-job srun --pty sh"+thenStatus, "n1-job")
		other := openScreen(s.t, h)
		other.typeAndExpect("sattach --pty $(squeue -h --me -o %i).0"+thenStatus, "n1-job")
		other.typeAndExpect("echo $((6*7))\n", "42")
		other.typeAndExpect(detachKey, "status=0")
		s.typeAndExpect("exit 4\n", "42", "status=4")
	})
}

func TestAShellRunsInASandbox(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	s := openScreen(t, root.As(4001))
	const shell = "skerry shell -w n2 sh -c 'echo on=$SLURMD_NODENAME; exit 3'"
	s.typeAndExpect("skerry sandbox --nodes 2 -- "+shell+thenStatus, "on=n2", "status=3")
	s.closeWindow()
	requireNothingLeft(t, root)
}
