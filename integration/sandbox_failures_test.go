package integration

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/job"
	"skerry/node/api"
)

// quickEndings gives the real events the waits that `skerry sandbox end` has.
const quickEndings = `kill_wait = "1s"
node_timeout = "10s"
[partitions.main]
default = true
[partitions.spare]
preemptible = true
[scheduling]
preempt_grace = "1s"
`

// witness is a job that shows each signal that it gets, and outlasts TERM. Its step keeps all that is written to the
// pipe grow.JOB. A second run only says that it is one.
const witness = `#!/bin/bash
#SBATCH -p spare --mem=100M -t 10 --signal=B:USR1@60 --open-mode=append -o out.%j --mail-type=ALL --mail-user=me
[ -z "$SLURM_RESTART_COUNT" ] || exec echo again
trap 'echo USR1' USR1
trap 'echo TERM; outlast=1' TERM
mkfifo grow.$SLURM_JOB_ID never.$SLURM_JOB_ID
srun sh -c 'exec tail <>grow.$SLURM_JOB_ID' 2>srun.$SLURM_JOB_ID &
until wait -p ended $!; status=$?; [ "$ended" ]; do :; done
[ ! "$outlast" ] || read <>never.$SLURM_JOB_ID
exit $status
`

// startWitness returns once the step's task runs, which is when the job has become ready for every event.
func startWitness(t *testing.T, c *lab.Cluster, h *lab.Host, options string) (id string) {
	c.Write("work/witness", witness)
	id = h.Submit(options + " witness")
	lab.Eventually(t, func() error {
		if !strings.Contains(programsOn(h), "tail") {
			return errors.New("the witness's step has not started")
		}
		return nil
	})
	return id
}

// programsOn names each program that runs on a host, once.
func programsOn(h *lab.Host) string {
	var names []string
	for _, pid := range h.Processes() {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)) // The process may have ended.
		names = append(names, strings.Fields(string(name))...)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

// ending is a way for a witness to end.
type ending struct {
	// happen brings about the real event.
	happen func(t *testing.T, h *lab.Host, id string)
	mails  int
	// files has the witness's output, and that of its srun.
	files   string
	phrases []string
}

// varying matches what differs between two jobs that ended alike: sizes, times, ids and the job that preempted.
var varying = regexp.MustCompile(`[\d.]+[KMG]\b|\d{4}-[-\dT:]+| \d+:\d\d\b|` +
	`(?i:job|step|id)[ =]\d+| to make room for job \d+`)

// testimony is all that a witness's user can learn of its end: the record, the output and the mail.
func (e ending) testimony(h *lab.Host, id string) string {
	h.Becomes("grep -ciw 'job "+id+"' mail", fmt.Sprint(e.mails))
	text := h.Must(fmt.Sprintf(`sacct -DnP -j %s -o JobID,State,ExitCode | sed 's/^[0-9]*//'
		for file in %s; do cat $file.%[1]s; done; grep -iw 'job %[1]s' mail`, id, e.files))
	return varying.ReplaceAllString(text, "")
}

// compare disregards the order of lines, since several processes write them.
func (e ending) compare(t *testing.T, onRequest, really string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(strings.SplitSeq(onRequest, "\n")), slices.Sorted(strings.SplitSeq(really, "\n"))) {
		t.Errorf("on request:\n%s\n\nreally:\n%s", onRequest, really)
	}
	for _, phrase := range e.phrases {
		if !strings.Contains(onRequest, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, onRequest)
		}
	}
}

func TestAJobEndedOnRequestGetsWhatTheRealEventGives(t *testing.T) {
	t.Parallel()
	for event, e := range map[string]ending{
		"timeout": {
			happen:  reachTimeLimit,
			mails:   2,
			files:   "out srun",
			phrases: []string{"|TIMEOUT|", "USR1\nslurmstepd", "TIME LIMIT", "TERM"},
		},
		"oom": {
			happen:  func(_ *testing.T, h *lab.Host, id string) { h.Run("cat /dev/zero >grow." + id) },
			mails:   2,
			files:   "out srun",
			phrases: []string{"|OUT_OF_MEMORY|", "oom-kill", "tail was killed"},
		},
		"preempted": {
			happen:  func(_ *testing.T, h *lab.Host, _ string) { h.Must("srun --exclusive true") },
			mails:   4,
			files:   "out srun",
			phrases: []string{"|PREEMPTED|", "USR1", "PREEMPTION", "TERM", "again"},
		},
		"node_fail": {
			happen: func(t *testing.T, h *lab.Host, id string) { // The node is shut down, and comes back.
				signalProcesses(t, h, syscall.SIGTERM, "serve")
				h.Becomes("skerry sandbox boot n1; tail -1 out."+id, "again")
			},
			mails:   4,
			files:   "out", // The srun dies at the same moment as its step, and may or may not get a word out.
			phrases: []string{"|NODE_FAIL|", "NODE FAILURE", "again"},
		},
	} {
		t.Run(event, func(t *testing.T) {
			t.Parallel()
			c, h := startSandbox(t, "--nodes 1", quickEndings)
			id := startWitness(t, c, h, "")
			h.Must("skerry sandbox end " + id + " --as " + event)
			onRequest := e.testimony(h, id)
			id = startWitness(t, c, h, "")
			e.happen(t, h, id)
			e.compare(t, onRequest, e.testimony(h, id))
		})
	}
}

// reachTimeLimit lowers a job's limit by a call of its own, since Slurm's commands round a limit up to a minute.
func reachTimeLimit(t *testing.T, h *lab.Host, id string) {
	ref, err := job.ParseRef(id)
	if err != nil {
		t.Fatal(err)
	}
	client := api.Client{Socket: h.Must(`eval "$(skerry sandbox env box)"; printenv SKERRY_SOCKET`)}
	filter := api.JobFilter{Refs: []job.Ref{ref}}
	list, err := api.Jobs.Do(t.Context(), client, filter)
	if err != nil {
		t.Fatal(err)
	}
	limit := list.Jobs[0].Elapsed(list.Now) + 2*time.Second
	changed, err := api.Update.Do(t.Context(), client, api.JobUpdate{Filter: filter, TimeLimit: &limit})
	if err != nil || changed.Count != 1 {
		t.Fatal(changed, err)
	}
}

func TestEndTakesArraysAndSrunsAndRefusesWhatDoesNotRun(t *testing.T) {
	t.Parallel()
	_, h := startSandbox(t, "--nodes 2 --cpus 2", "")
	id := h.Submit("-a 1-4%3 -o /dev/null --wrap 'touch up.$SLURM_ARRAY_TASK_ID; sleep 1000'")
	h.Becomes("ls up.* | wc -l", "3")
	h.Refuses("skerry sandbox end "+id+"_4 --as oom", "is PENDING")
	h.Refuses("skerry sandbox end 99 --as oom", "not in the queue")
	h.Refuses("skerry sandbox end "+id, "--as timeout|oom|preempted|node_fail")
	h.Must("scontrol hold " + id + "_4; skerry sandbox end --as oom " + id + "_2")
	h.Refuses("skerry sandbox end "+id+"_2 --as oom", "is OUT_OF_MEMORY")
	h.Prints("skerry sandbox end --as timeout "+id+"; sacct -XnP -o State -j "+id+" | xargs",
		"TIMEOUT OUT_OF_MEMORY TIMEOUT PENDING")

	h.Refuses(`srun -N2 sh -c '[ $SLURM_PROCID = 0 ] || skerry sandbox end $SLURM_JOB_ID --as timeout; sleep 1000'`,
		"DUE TO TIME LIMIT")

	// A job that requeues itself at its warning runs again with its whole limit.
	id = h.Submit(`-t 10 --signal=B:USR1@60 -o /dev/null --wrap \
		'trap "scontrol requeue $SLURM_JOB_ID" USR1; touch run.${SLURM_RESTART_COUNT:-0}; sleep 1000 & wait'`)
	h.Prints("gate run.0; skerry sandbox end "+id+" --as timeout --grace 1m; gate run.1; squeue -h -o '%T %l' -j "+id,
		"RUNNING 10:00")
}

func TestCommandsWorkWhicheverNodesHaveCrashed(t *testing.T) {
	t.Parallel()
	_, h := startSandbox(t, "--nodes 3", "")
	const states = "sinfo -hN -o %T | xargs"
	submit := func(name, options string) string {
		const script = `'trap "" TERM; touch $SLURM_JOB_NAME.${SLURM_RESTART_COUNT:-0}; srun sleep 1000'`
		id := h.Submit("-o /dev/null -J " + name + " " + options + " --wrap " + script)
		h.Must("gate " + name + ".0")
		return id
	}
	rerun := submit("rerun", "--requeue")
	wide := submit("wide", "-w n1,n2")
	spared := submit("spared", "-w n3")
	h.Refuses("skerry sandbox crash n9", "only n[1-3]")

	// The first node has the socket of the user's commands, and has led since the start.
	h.Prints("skerry sandbox crash n1; sinfo -h -n n1 -o '%T %E'; sacct -XnP -o State -j "+wide+","+spared,
		"down* Not responding\nNODE_FAIL\nRUNNING")
	h.Prints("gate rerun.1; sacct -DXnP -o State -j "+rerun+"; srun -w n2 printenv SLURMD_NODENAME",
		"NODE_FAIL\nRUNNING\nn2")

	h.Prints("scancel "+rerun+"; skerry sandbox crash 'n[1-3]'; "+states, "down* down* down*")
	if left := programsOn(h); left != "skerry" {
		t.Errorf("besides the daemons and the manager, there is %s", left)
	}
	waiting := h.Submit("-o /dev/null --wrap true")
	h.Prints("squeue -h -o %T -j "+waiting+"; skerry sandbox boot N2; srun printenv SLURMD_NODENAME", "PENDING\nn2")
	h.Reaches(waiting, "COMPLETED")
	h.Must("skerry sandbox boot 'n[1-3]'; srun --immediate=10 -N3 true")
	h.Becomes(states, "idle idle idle")
}

func TestAnSrunThatCountsAsOnACrashedNodeExitsWithItsJob(t *testing.T) {
	t.Parallel()
	_, h := startSandbox(t, "--nodes 2", "")
	r := h.Run(`srun -w n2 sh -c 'touch up; exec sleep 1000' & gate up; skerry sandbox crash n1; wait $!`)
	if r.Status <= 0 || strings.Count(r.Stderr, "is gone") != 1 || strings.Contains(r.Stderr, "could not be fetched") {
		t.Error(r)
	}
}

func TestInAnOutageCommandsFailAsSlurmsDoAndJobsRunOn(t *testing.T) {
	t.Parallel()
	_, h := startSandbox(t, "--nodes 2", "")
	h.Must(`(sbatch -W -N2 -o out --wrap 'touch up; gate go; srun -w n2 echo step'; echo $? >sbatch.status) >/dev/null &
		gate up
		(srun -N2 sh -c 'touch up.$SLURM_PROCID; gate go; echo task'; echo $?) >srun.out 2>&1 &
		gate up.0; gate up.1; skerry sandbox outage 10m`)
	// These are the words and statuses of Slurm 22.05 with slurmctld stopped.
	for command, want := range map[string]string{
		"squeue":                  "1 slurm_load_jobs error",
		"sinfo":                   "1 slurm_load_partitions",
		"sbatch --wrap true":      "1 sbatch: error: Batch job submission failed",
		"srun true":               "1 srun: error: Unable to allocate resources",
		"salloc true":             "1 salloc: error: Job submit/allocate failed",
		"scancel 1":               "8 scancel: error: Kill job error on job id 1",
		"scancel -u root":         "1 slurm_load_jobs error",
		"scontrol show job 1":     "1 slurm_load_jobs error",
		"scontrol show node":      "1 slurm_load_node error",
		"scontrol show partition": "1 slurm_load_partitions error",
		"scontrol show config":    "1 slurm_load_ctl_conf error",
		"scontrol show res":       "1 slurm_load_reservations error",
		"sshare":                  "255 Couldn't get shares from controller",
		"sbcast -j 1 up copy":     "255 sbcast: error: Slurm job 1 lookup error",
	} {
		r := h.Run(command)
		want += ": Unable to contact slurm controller (connect failure)\n"
		if got := fmt.Sprint(r.Status, " ", r.Stdout, r.Stderr); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
	h.Says("! scontrol ping", "is DOWN")
	h.Must("skerry debug --profile heap heap.pprof")
	h.Prints("sacct -XnP -o State | xargs; touch go", "RUNNING RUNNING")
	h.Becomes("cat sbatch.status out srun.out | xargs", "0 step task task 0")
	h.Prints("! squeue 2>/dev/null; skerry sandbox outage 0; squeue -h", "")
	h.Becomes("test -e once || { touch once; skerry sandbox outage 200ms; }; squeue -h", "")
}

func TestJobsStartLateAndAccountingLagsOnRequest(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	r := inSandbox(root, "--nodes 1 --start-delay 1h --accounting-lag 1h",
		`sbatch -Q --wrap true; squeue -h -o '%T %r'; sacct -n -j 1`)
	if r.Status != 0 || r.Stdout != "PENDING BeginTime" {
		t.Error(r)
	}

	_, h := startSandbox(t, "--nodes 1 --start-delay 1s --accounting-lag 1s", "")
	// Each state lasts until sacct has shown it, so none can be missed.
	h.Submit("-o /dev/null --wrap 'sleep 1000'")
	h.Becomes("sacct -XnP -o State -j 1", "RUNNING")
	h.Must("scontrol requeuehold 1")
	h.Becomes("sacct -DXnP -o State -j 1 | xargs", "REQUEUED PENDING")
	// Both bounds hold however slow the machine is.
	h.Must(`read -r submitted started ended < <(SLURM_TIME_FORMAT=%s sacct -DXn -j 1 -o Submit,Start,End)
		((started - submitted >= 1 && $(date +%s) - ended >= 1))`)
}
