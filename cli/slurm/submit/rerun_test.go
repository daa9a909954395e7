package submit

import (
	"fmt"
	"strings"
	"testing"

	"skerry/cli/slurm/injob"
	"skerry/cli/slurm/slurmtest"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
)

// rerunRig is a daemon whose job 7 is the last one that was submitted to it.
type rerunRig struct {
	*slurmtest.Daemon
	t        *testing.T
	original api.OriginalJob
}

func newRerunRig(t *testing.T, line, script string) *rerunRig {
	rerun := rerunCommand(fakeLogin)
	rerun.Name = "rerun"
	r := &rerunRig{Daemon: slurmtest.Start(t, sbatchCommand(fakeLogin), rerun), t: t}
	r.MustRun(t, line, script)
	r.keepLast()
	return r
}

func (r *rerunRig) keepLast() {
	last := slurmtest.Last(r.t, r.Daemon, api.Submit)
	last.Program.Env = ""
	owner := job.User{UID: r.Invocation(r.t, "rerun", "").UID, Name: "ada"}
	r.original = api.OriginalJob{
		Ref:      job.Ref{ID: 7},
		Job:      &job.Job{ID: 7, User: owner, Request: last.Request, Array: last.Array},
		Program:  last.Program,
		Elements: job.IndexesOf([]int{0}),
	}
	if last.Array != nil {
		last.Array.ID = 7
		r.original.Elements = last.Array.Waiting
	}
}

// rerun returns what a line submits, and its warnings.
func (r *rerunRig) rerun(line string) (api.Submission, string) {
	r.t.Helper()
	r.Reply(string(api.Original), r.original)
	result := r.Run(r.t, line, "")
	if result.Status != 0 {
		r.t.Fatalf("%s: %s", line, result.Stderr)
	}
	return slurmtest.Last(r.t, r.Daemon, api.Submit), result.Stderr
}

func (r *rerunRig) refuses(line, want string) {
	r.t.Helper()
	r.Reply(string(api.Original), r.original)
	r.MustRefuse(r.t, line, want)
}

const plainScript = "#!/bin/sh\ntrue\n"

func TestARerunRepeatsEveryOptionAndLaysItsOwnOverThem(t *testing.T) {
	r := newRerunRig(t, "sbatch -J fit -t 5 -N2 --mem-per-cpu=1G --gres=fpga:2 --gpu-mem=4G -L matlab -D /tmp -o a.%j "+
		"--signal=USR1 --mail-type=END --propagate=STACK --kill-on-invalid-dep=no /dev/stdin 'two words' x",
		plainScript)
	r.original.Job.Request.SubmitDir = "/where/it/was"
	want := r.original.Job.Request
	got, _ := r.rerun("SBATCH_TIMELIMIT=9 SLURM_HOSTFILE=/none rerun 7")
	want.SubmitLine = job.JoinCommand("rerun", "7")
	slurmtest.Equal(t, "the request", got.Request, want)
	got.Program.Env = ""
	slurmtest.Equal(t, "the program", got.Program, r.original.Program)

	got, _ = r.rerun("rerun --mem=2G 7 -L none:1")
	want.EditShape().MemPerCPU = 0
	want.EditShape().MemPerNode = 2 << 30
	want.EditShape().Resources = job.Quantities{
		{Resource: "gres/fpga", Amount: 2},
		{Resource: job.GPUMemory, Amount: 4 << 30},
		{Resource: job.License("none"), Amount: 1},
	}
	slurmtest.Equal(t, "the shape", *got.Request.Shape(), *want.Shape())

	r.refuses("rerun 7 --wrap true", "keeps its script")
	r.refuses("rerun 7 8", "name one job")
	r.original.Program.Script = injob.ShellScript
	r.refuses("rerun 7", "was a shell")
	r.original.Job.User = job.User{UID: 77, Name: "bob"}
	r.refuses("rerun 7", "belongs to bob")
}

func TestARerunLeavesOutWhatHeldForOneOccasion(t *testing.T) {
	r := newRerunRig(t, "sbatch -H -b now+1hour --deadline=now+2hours -d afterok:3,singleton --reservation=class",
		plainScript)
	got, _ := r.rerun("rerun 7")
	request := got.Request
	slurmtest.Equal(t, "what is left",
		fmt.Sprint(request.Hold, request.Begin.IsZero(), request.Deadline.IsZero(), request.Dependency.Conditions),
		fmt.Sprint(false, true, true, []job.Condition{{Kind: job.Singleton}}))
	slurmtest.Equal(t, "a reservation that goes on", request.Reservation, "class")

	r.original.ReservationIsOver = true
	got, warnings := r.rerun("rerun 7 -H")
	slurmtest.Equal(t, "a reservation that is over", []any{got.Request.Reservation, got.Request.Hold}, []any{"", true})
	slurmtest.Contains(t, "the warning", warnings, "reservation class is over")
}

func TestARerunOfAnArrayKeepsItsThrottleAndItsCount(t *testing.T) {
	r := newRerunRig(t, "sbatch -a 1-100%4", plainScript)
	r.refuses("rerun 7 --failed", "nothing of job 7 failed")
	r.original.Failed = job.IndexesOf([]int{5, 6, 50})
	for options, want := range map[string]string{
		"":                    "1-100 4 100 100",
		"--failed":            "5-6,50 4 3 100",
		"--failed -a 1-100%0": "5-6,50 0 3 100",
		"-a 200-209":          "200-209 4 10 10",
		"-a 200-209%2":        "200-209 2 10 10",
	} {
		got, _ := r.rerun("rerun 7 " + options)
		a := got.Array
		slurmtest.Equal(t, options, fmt.Sprint(a.Waiting, a.Limit, a.Size(), a.Count), want)
	}

	r.original.Unfinished = 9
	_, warnings := r.rerun("rerun 7 --failed")
	slurmtest.Contains(t, "while it runs", warnings, "failed so far, and array 7 still has 9 elements")

	r.original.Failed = nil
	for i := range job.MaxIndexRanges + 1 {
		r.original.Failed = append(r.original.Failed, job.IndexRange{First: 10 * i, Last: 10*i + 1, Step: 1})
	}
	r.refuses("rerun 7 --failed", "`skerry rerun 7_[0-149991] --failed`")
}

func TestARerunChoosesFromItsCallersVariablesAsTheOriginalDid(t *testing.T) {
	r := newRerunRig(t, "A=secret1 C=secret2 sbatch --export=A,RATE=secret3,secret4", plainScript)
	if kept := wire.Marshal(r.original); strings.Contains(string(kept), "secret") {
		t.Errorf("a value is kept: %q", kept)
	}
	for range 2 { // The second round is a rerun of the rerun.
		r.refuses("A=1 rerun 7", "`RATE=VALUE skerry rerun 7`")
		got, warnings := r.rerun("A=1 C=2 RATE=3 rerun 7")
		slurmtest.Equal(t, "the variables", got.Program.Env.Entries(),
			[]string{"B=profile", "MODULEPATH=/opt", "SLURM_EXPORT_ENV=A,RATE", "A=1", "RATE=3", "TMPDIR=/tmp"})
		slurmtest.Contains(t, "the warning", warnings, "takes RATE from your environment")
		r.keepLast()
	}
	got, _ := r.rerun("C=2 rerun 7 --export=ALL")
	slurmtest.Contains(t, "with its own --export", string(got.Program.Env), "C=2")

	r.original.Program.EnvOptions = nil // An older sbatch notes none.
	r.refuses("rerun 7", "not recorded")
	r.original.Program.EnvOptions = &job.EnvOptions{ExportFile: absoluteExportFile("63")}
	r.refuses("rerun 7", "/dev/fd/63")

	const exporting = "#!/bin/sh\n#SBATCH --export=ALL,RATE=0.1\ntrue\n"
	got, _ = newRerunRig(t, "sbatch", exporting).rerun("RATE=9 rerun 7")
	slurmtest.Contains(t, "a directive's value", string(got.Program.Env), "\x00RATE=0.1")
	newRerunRig(t, "sbatch --export=ALL,RATE=0.2", exporting).refuses("rerun 7", "RATE")
}

func TestARerunKeepsItsContainerAndLaysItsOwnOptionsOverThat(t *testing.T) {
	r := newRerunRig(t, "sbatch --container-image=u --container-mounts=/a:/b:ro --container-mount-home", plainScript)
	want := *r.original.Job.Request.Container
	got, _ := r.rerun("rerun 7")
	slurmtest.Equal(t, "the same", *got.Request.Container, want)

	got, _ = r.rerun("rerun 7 --container-image=v")
	want.Image = "v"
	slurmtest.Equal(t, "another image", *got.Request.Container, want)

	got, _ = r.rerun("rerun 7 --container-mounts=/c --no-container-mount-home")
	slurmtest.Equal(t, "other options", *got.Request.Container, job.Container{
		Image:     "u",
		Mounts:    []job.Mount{{Source: "/a", Target: "/b", ReadOnly: true}, {Source: "/c", Target: "/c"}},
		MountHome: new(false),
	})
}

func TestARerunTreatsTheValuesOfContainerEnvLikeThoseOfExport(t *testing.T) {
	const script = "#!/bin/sh\n#SBATCH --export=NIL --container-image=u --container-env=KEPT=1,RATE=2\ntrue\n"
	r := newRerunRig(t, "A=secret1 sbatch --container-env=A,RATE=secret2", script)
	if kept := wire.Marshal(r.original); strings.Contains(string(kept), "secret") {
		t.Errorf("a value is kept: %q", kept)
	}
	for range 2 { // The second round is a rerun of the rerun.
		r.refuses("rerun 7", "`RATE=VALUE skerry rerun 7`, or give --container-env again")
		got, _ := r.rerun("rerun 7 --container-env=RATE=5")
		slurmtest.Contains(t, "a value that is given again", string(got.Program.Env), "\x00RATE=5")

		got, warnings := r.rerun("A=3 RATE=4 KEPT=9 rerun 7")
		slurmtest.Equal(t, "the variables", got.Program.Env.Entries(),
			[]string{"SLURM_EXPORT_ENV=NIL", "KEPT=1", "A=3", "RATE=4", "TMPDIR=/tmp"})
		slurmtest.Contains(t, "the warning", warnings, "takes RATE from your environment")
		r.keepLast()
	}
}

func TestAURLWithoutItsSchemeGetsAWarning(t *testing.T) {
	result := startDaemon(t).Run(t, "sbatch --mail-user=chat.example/hooks/a --wrap true", "")
	slurmtest.Contains(t, "the warning", result.Stderr, "https://")
}
