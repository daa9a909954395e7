package control

import (
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
)

func TestCancel(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string]api.Cancellation{
		"scancel 7 8_[2-3] --signal USR2": {
			Filter: api.JobFilter{Refs: slurmtest.Refs(t, "7,8_[2-3]")}, Signal: int(syscall.SIGUSR2),
		},
		"scancel -s KILL 7": {Filter: api.JobFilter{Refs: slurmtest.Refs(t, "7")}},
		"scancel -s 9 7.0":  {Filter: api.JobFilter{Refs: slurmtest.Refs(t, "7.0")}, Signal: 9},
		"scancel --me -t PD": {
			Filter: api.JobFilter{UIDs: []uint32{1000}, States: []job.State{job.Pending}},
		},
		"scancel -q normal -u bob": {
			Filter: api.JobFilter{Users: []string{"bob"}, Refs: slurmtest.Refs(t, "8_[2-4]")},
		},
		"scancel -i 7 10": {Filter: api.JobFilter{Refs: slurmtest.Refs(t, "10")}},
	} {
		d.MustRun(t, line, "n\ny\n")
		slurmtest.Equal(t, line, slurmtest.Last(t, d, api.Cancel), want)
	}
}

// A filter that is empty by accident, as from an unset variable, must not mean every job.
func TestCancelNeverWidens(t *testing.T) {
	d := startDaemon(t)
	d.Reply(string(api.Cancel), api.Errorf(api.Invalid, "the call was made"))
	for line, status := range map[string]int{
		"scancel":             1,
		"scancel ''":          1,
		"scancel -u ''":       1,
		"scancel -s TERM":     1,
		"scancel -q other":    0,
		"scancel -i --me":     0,
		"scancel --me -p ''":  1,
		"scancel -t PD -u ''": 1,
		"scancel --me ''":     1,
		"scancel --me -w ''":  1,
	} {
		result := d.Run(t, line, "")
		cancelled := slices.ContainsFunc(d.Calls(),
			func(call api.Request) bool { return call.Op == string(api.Cancel) })
		slurmtest.Equal(t, line, []any{result.Status, cancelled}, []any{status, false})
	}
}

func TestAnEmptyHostFileCancelsNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	slurmtest.WriteFile(t, "hosts", "# none\n")
	startDaemon(t).MustRefuse(t, "scancel --me -w ./hosts", "names no host")
}

// Each list in a filter is a condition, and so is enough to say which jobs to cancel.
func TestEveryListInAFilterIsACondition(t *testing.T) {
	var filter api.JobFilter
	for name, field := range slurmtest.Fields(&filter) {
		if field.Kind() != reflect.Slice {
			continue
		}
		field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		if passesEveryJob(&filter) {
			t.Errorf("passesEveryJob does not look at %s", name)
		}
		field.SetZero()
	}
}

func TestCancelFailsOnlyForJobsThatExist(t *testing.T) {
	d := startDaemon(t)
	for code, status := range map[api.Code]int{api.UnknownJob: 0, api.Denied: 1} {
		d.Reply(string(api.Cancel), api.Changed{Failures: []*api.Error{{Code: code, Message: "no"}}})
		slurmtest.Equal(t, string(code), d.Run(t, "scancel 7", "").Status, status)
	}
}

func TestVerboseDoesNotMakeAFilterFailOnOthersJobs(t *testing.T) {
	d := startDaemon(t)
	d.Reply(string(api.Cancel), api.Changed{Count: 1, Failures: []*api.Error{api.Errorf(api.Denied, "not yours")}})
	result := d.Run(t, "scancel -v -t PD", "")
	slurmtest.Equal(t, "status", result.Status, 0)
	slurmtest.Contains(t, "what it says", result.Stderr, "other users' jobs among those were left alone")
}

func TestSomeoneElsesArrayIsRefusedInAFewLines(t *testing.T) {
	d := startDaemon(t)
	denials := slices.Repeat([]*api.Error{api.Errorf(api.Denied, "not yours")}, 50)
	d.Reply(string(api.Cancel), api.Changed{Failures: append(denials, api.Errorf(api.Invalid, "another cause"))})
	result := d.Run(t, "scancel 8", "")
	slurmtest.Equal(t, "status", result.Status, 1)
	slurmtest.Equal(t, "errors", result.Stderr, strings.Repeat("scancel: error: not yours\n", 3)+
		"scancel: error: another cause\nscancel: error: Access/permission denied for further jobs too\n")
}

func TestAnElementMeansItselfByItsOwnID(t *testing.T) {
	d := startDaemon(t)
	const inside = "SLURM_JOB_ID=8 SLURM_ARRAY_JOB_ID=8 SLURM_ARRAY_TASK_ID=4 "
	for line, want := range map[string]string{
		inside + "scontrol requeue 8,7":     "8_4,7",
		inside + "scontrol requeuehold 8_*": "8",
		"scontrol requeue 8":                "8",
		"SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=8 SLURM_ARRAY_TASK_ID=1 scontrol hold 8": "8",
	} {
		d.MustRun(t, line, "")
		slurmtest.Equal(t, line, slurmtest.Last(t, d, api.Control).Filter.Refs, slurmtest.Refs(t, want))
	}
	d.MustRun(t, inside+"scancel -s USR1 8.0", "")
	slurmtest.Equal(t, "signal", slurmtest.Last(t, d, api.Cancel).Filter.Refs, slurmtest.Refs(t, "8_4.0"))
	slurmtest.Contains(t, "cancel", d.Run(t, inside+"scancel 8", "").Stderr, "8_* names them all")
	slurmtest.Equal(t, "cancel", slurmtest.Last(t, d, api.Cancel).Filter.Refs, slurmtest.Refs(t, "8_4"))
	d.MustRun(t, inside+"scontrol update JobId=8 Comment=x", "")
	slurmtest.Equal(t, "update", slurmtest.Last(t, d, api.Update).Filter.Refs, slurmtest.Refs(t, "8_4"))
	d.MustRun(t, inside+"scontrol update JobId=8 ArrayTaskThrottle=1", "")
	slurmtest.Equal(t, "throttle", slurmtest.Last(t, d, api.Update).Filter.Refs, slurmtest.Refs(t, "8"))
}
