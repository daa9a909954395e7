package integration

import (
	"testing"

	"skerry/integration/lab"
)

func TestWhatJobsWriteIsKept(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	for name, check := range map[string]func(*lab.Host){
		"a rerun appends":                         checkRerunAppends,
		"the elements of an array share a file":   checkSharedOutput,
		"no input is overwritten":                 checkInputSurvives,
		"leftover processes get a moment":         checkLeftoversFinish,
		"output that cannot be written fails":     checkLostOutputFails,
		"TMPDIR works on every node":              checkTempDir,
		"a signal reaches only the tasks":         checkSignalSparesChildren,
		"no working directory is made for output": checkWorkDirIsNotMade,
	} {
		t.Run(name, func(t *testing.T) { check(c.Host("n1").In(t)) })
	}
}

func checkRerunAppends(h *lab.Host) {
	h.Must("echo stale | tee rerun.out rerun.step rerun.0")
	id := h.Submit(`-o rerun.out --wrap 'echo script; srun -o rerun.step echo step; srun -o rerun.%t echo task
		touch rerun.began; [ "$SLURM_RESTART_COUNT" ] || exec sleep 1000'`)
	h.Must("gate rerun.began; scontrol requeue " + id)
	h.Reaches(id, "COMPLETED")
	h.Prints("grep -hx '[a-z]*' rerun.out rerun.step rerun.0 | xargs", "script script step step task task")
}

func checkSharedOutput(h *lab.Host) {
	h.Must("echo stale >own.1")
	h.Must("sbatch -W -a 1-20 -o all.out -e own.%a --wrap 'echo $SLURM_ARRAY_TASK_ID; srun -o steps.out echo step'")
	h.Must("sort -n all.out | diff - <(seq 20)")
	h.Prints("wc -l <steps.out; cat own.1", "20")
}

func checkInputSurvives(h *lab.Host) {
	const refusal = "is also its input file"
	h.Must("echo precious >in.0; echo precious >in.1; ln -s in.0 soft; ln in.0 hard; echo kept >other")
	for _, files := range []string{"-i in.0 -o in.%t", "-i in.%t -o other -e soft", "-i in.%n -o hard"} {
		h.Refuses("sbatch "+files+" --wrap cat", "is the input")
	}
	// The commands follow links only in the directory of submission, so from another it is the node that finds them.
	h.Must("mkdir elsewhere")
	for _, files := range []string{"-i in.%t -o other -e soft", "-i in.%n -o hard"} {
		id := h.Must("cd elsewhere; sbatch --parsable -D .. " + files + " --wrap cat")
		h.Reaches(id, "FAILED")
		h.Says("skerry why "+id, refusal)
	}
	for _, files := range []string{
		"-i in.1 -o in.%t", "-i in.%t -o other -e in.1", "-i in.%t -l -o in.%t", "-o hard <in.0",
	} {
		h.Must("if srun -N1 -n2 " + files + " cat 2>refusal; then exit 1; fi")
		h.Must("grep -e 'is the input' -e '" + refusal + "' refusal")
	}
	h.Prints("cat in.0 in.1 other | xargs", "precious precious kept")
}

func checkLeftoversFinish(h *lab.Host) {
	h.Must(`sbatch -W -N2 <<<'#!/bin/bash
		srun hostname > >(sort | { sleep 0.3; cat; } >late.out)'`)
	h.Prints("xargs <late.out", "n1 n2")
	h.Prints(`srun bash -c 'echo late > >(sleep 0.3; cat)'`, "late")
	left := h.Submit("--wrap 'sleep 600 &'")
	h.Reaches(left, "COMPLETED")
	h.Says("skerry why "+left, "left processes behind", "`wait`")
}

func checkLostOutputFails(h *lab.Host) {
	h.Must("ln -s /dev/full full.n2")
	h.Refuses("srun -w n2 -n2 -o full.%N echo words", "n2: output is being lost")
}

func checkTempDir(h *lab.Host) {
	h = h.As(nobody)
	h.Prints(`TMPDIR=/var/tmp/mine/own srun -w n2 sh -c 'stat -c "%u %a %n" $(dirname $(mktemp))'`,
		"65534 700 /var/tmp/mine/own")
	h.Says(`TMPDIR=/run/mine srun -w n2 sh -c 'echo is $TMPDIR' 2>&1`, "is /tmp", "TMPDIR /run/mine is unusable on n2")
	h.Says(`TMPDIR=/run sbatch -W -o tmp.out --wrap 'echo is $TMPDIR'; cat tmp.out`,
		"is /tmp", "TMPDIR /run is unusable")
}

func checkSignalSparesChildren(h *lab.Host) {
	h.Must(`cat >trapper <<<'#!/bin/bash
		trap "touch trapped" USR1
		gate signal.go & child=$!
		touch trapping
		until [[ -e trapped ]]; do sleep 0.05; done
		touch signal.go; wait $child; echo "the child exited with $?"'; chmod +x trapper`)
	for _, send := range []string{"scancel -s USR1 $id", "scontrol update jobid=$id TimeLimit=1"} {
		id := h.Submit("-t 10 --signal=USR1@60 -o signal.out --wrap 'srun ./trapper'")
		h.Must("id=" + id + "; gate trapping; " + send)
		h.Reaches(id, "COMPLETED")
		h.Prints("cat signal.out; rm trapped trapping signal.go", "the child exited with 0")
	}
}

func checkWorkDirIsNotMade(h *lab.Host) {
	h.Refuses("srun -D $PWD/absent -o logs/out true", "absent")
	h.Must("test ! -e absent")
}

func TestAKillForMemoryInTheBackgroundIsTheBatchStepsCause(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	id := n1.Submit("--mem=30M --wrap 'dd if=/dev/zero of=/dev/null bs=100M & wait'")
	n1.ComesToSay("skerry why "+id+".batch", "ran out of memory")
}
