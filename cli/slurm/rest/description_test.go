package rest

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"skerry/cli/slurm/control"
	"skerry/cli/slurm/slurmtest"
	"skerry/cli/slurm/submit"
	"skerry/job"
	"skerry/node/api"
)

func TestADescriptionAsksForWhatTheSameOptionsDo(t *testing.T) {
	r := newRig(t)
	for _, same := range []struct{ fields, options string }{
		{
			`"name": "a b", "account": "x", "qos": "q", "wckey": "w", "comment": "--c"`,
			"-J 'a b' -A x -q q --wckey=w --comment=--c",
		},
		{`"mail_type": ["END", "TIME=80%"], "mail_user": "a@b"`, "--mail-type=END,TIME_LIMIT_80 --mail-user=a@b"},
		{`"standard_output": "o-%j", "open_mode": ["APPEND"]`, "-o o-%j --open-mode=append"},
		{`"standard_input": "/i", "standard_error": "e"`, "-i /i -e e"},
		{`"array": "1-9%2", "hold": true, "nice": 7, "requeue": false`, "-a 1-9%2 -H --nice=7 --no-requeue"},
		{
			`"dependency": "afterok:7", "flags": ["NO_KILL_INVALID_DEPENDENCY", "SPREAD_JOB"]`,
			"-d afterok:7 --kill-on-invalid-dep=no --spread-job",
		},
		{`"time_limit": {"set": true, "number": 90}, "time_minimum": 5`, "-t 90 --time-min=5"},
		{`"time_limit": {"set": false, "infinite": true, "number": 0}`, "-t unlimited"},
		{`"begin_time": {"number": 1900000000}, "deadline": 1900009000`, "-b uts1900000000 --deadline=uts1900009000"},
		{`"kill_warning_signal": "USR1", "kill_warning_delay": 30`, "--signal=USR1@30"},
		{`"kill_warning_signal": 10, "kill_warning_flags": ["BATCH_JOB"]`, "--signal=B:10"},
		{`"nodes": "2-3", "tasks": "4", "cpus_per_task": 2`, "-N 2-3 -n 4 -c 2"},
		{
			`"minimum_nodes": 2, "tasks_per_node": 3, "tasks_per_core": 1`,
			"-N 2 --ntasks-per-node=3 --ntasks-per-core=1",
		},
		{`"maximum_nodes": 2, "tasks_per_socket": 2, "overcommit": true`, "-N 1-2 --ntasks-per-socket=2 -O"},
		{`"minimum_cpus": 7, "tasks": 2`, "-n 2 -c 4"},
		{`"minimum_cpus": 2, "tasks": 2, "minimum_cpus_per_node": 2`, "-n 2 --mincpus=2"},
		{`"memory_per_node": {"set": true, "number": 0}`, "--mem=0"},
		{`"memory_per_cpu": 100, "memory_per_node": {"set": false}`, "--mem-per-cpu=100"},
		{
			`"tres_per_job": "gres/gpu:a100:2", "cpus_per_tres": "gres/gpu:4", "memory_per_tres": "gres/gpu=512"`,
			"-G a100:2 --cpus-per-gpu=4 --mem-per-gpu=512",
		},
		{
			`"tres_per_node": "gres/gpu:2", "licenses": "m:2", "ntasks_per_tres": 2`,
			"--gres=gpu:2 -L m:2 --ntasks-per-gpu=2",
		},
		{`"tres_per_socket": "gres/gpu:1", "sockets_per_node": 2`, "--gpus-per-socket=1 --sockets-per-node=2"},
		{`"tres_per_task": "cpu=2,gres/gpu=1", "threads_per_core": 1`, "-c 2 --gpus-per-task=1 --threads-per-core=1"},
		{`"partition": "gpu", "reservation": "r", "constraints": "a|b"`, "-p gpu --reservation=r -C 'a|b'"},
		{`"required_nodes": ["N1", "n2"], "excluded_nodes": "n4"`, "-w n1,n2 -x n4"},
		{`"exclusive": ["true"], "distribution_plane_size": 2`, "--exclusive -m plane=2"},
		{`"shared": ["user"], "required_switches": 1, "wait_for_switch": 90`, "--exclusive=user --switches=1@1:30"},
		{`"user_id": "ada", "tasks": 0, "name": "", "x11": [], "immediate": false, "crontab": {}, "qos": null`, ""},
	} {
		fields := same.fields
		r.MustRun(t, "sbatch -D /home/ada "+same.options, "#!/bin/sh\ntrue\n")
		want := slurmtest.Last(t, r.Daemon, api.Submit)
		r.submit(fields).requireSuccess(t, fields)
		got := slurmtest.Last(t, r.Daemon, api.Submit)
		want.Request.SubmitDir = "/home/ada"
		want.Request.SubmitHost = ""
		want.Request.SubmitLine = ""
		slurmtest.Equal(t, fields, got.Request, want.Request)
		slurmtest.Equal(t, fields, got.Array, want.Array)
	}
}

func TestEveryFieldHasItsOptionOrKey(t *testing.T) {
	options := submit.Sbatch().Options().Describe()
	for _, line := range submitFields() {
		found := false
		for _, o := range options {
			found = found || o.Name() == "--"+line.target
		}
		if !found {
			t.Errorf("sbatch has no --%s for %s", line.target, line.name)
		}
	}
	keys := " " + strings.Join(strings.Fields(control.Scontrol().Details()), " ") + " "
	for _, line := range updateFields() {
		slurmtest.Contains(t, line.name, keys, " "+line.target+" ")
	}
}

func TestAJobGetsNothingOfTheDaemonsProcess(t *testing.T) {
	t.Setenv("SBATCH_PARTITION", "gpu")
	t.Setenv("SLURM_HOSTFILE", "/nowhere")
	defer unix.Umask(unix.Umask(0o077))
	r := newRig(t)
	const fields = `"argv": ["run", "x y"], "rlimits": {"stack": {"infinite": true}, "core": 0, "as": {"set": false}},
		"environment": ["SLURM_HOSTFILE=/nowhere", "SBATCH_ACCOUNT=x", "SLURM_JOB_ID=3"]`
	r.submit(fields).requireSuccess(t, fields)
	got := slurmtest.Last(t, r.Daemon, api.Submit)
	slurmtest.Equal(t, "request", got.Request, job.Request{
		Name: "sbatch", Batch: true, WorkDir: "/home/ada", SubmitDir: "/home/ada", Command: "run x y",
		SharedShape: &job.Shape{},
	})
	slurmtest.Equal(t, "program", *got.Program, job.Program{
		Script:  "#!/bin/sh\ntrue\n",
		Argv:    []string{"x y"},
		Env:     "SLURM_HOSTFILE=/nowhere\x00SBATCH_ACCOUNT=x\x00TMPDIR=/tmp",
		Umask:   0o022,
		Rlimits: []job.Rlimit{{Resource: unix.RLIMIT_CORE}, {Resource: unix.RLIMIT_STACK, Soft: unix.RLIM_INFINITY}},
	})
}

func TestNoValueLeadsToAFile(t *testing.T) {
	r := newRig(t)
	dir := t.TempDir()
	slurmtest.WriteFile(t, dir+"/hosts", "n1\n")
	slurmtest.WriteFile(t, dir+"/program", "#!/bin/sh\n")
	if err := os.Mkdir(dir+"/$exists", 0o755); err != nil {
		t.Fatal(err)
	}
	for fields, phrase := range map[string]string{
		`"required_nodes": ["` + dir + `/hosts"]`:            "not a file",
		`"excluded_nodes": "` + dir + `/hosts"`:              "not a file",
		`"standard_output": "~/out"`:                         "no shell expands",
		`"standard_error": "` + dir + `/$exists/e"`:          "no shell expands",
		`"current_working_directory": "` + dir + `/$exists"`: "no shell expands",
		`"current_working_directory": "work"`:                "must start with /",
	} {
		r.submit(fields).requireError(t, fields, http.StatusUnprocessableEntity, phrase)
		r.send("POST", v41+"job/10", "{"+fields+"}").requireError(t, fields, http.StatusUnprocessableEntity, phrase)
	}
	r.send("GET", "/slurmdb/v0.0.41/jobs?node="+dir+"/hosts", "").
		requireError(t, "node", http.StatusUnprocessableEntity, "not a file")

	// sbatch and scontrol would look at this file, and say that it is a program.
	r.Jobs[4].Request.SubmitDir = dir
	output := `"current_working_directory": "` + dir + `", "standard_output": "program"`
	r.submit(output).requireSuccess(t, output)
	r.send("POST", v41+"job/10", "{"+output+"}").requireSuccess(t, output)
}

func TestAFieldWithoutEffectIsNamed(t *testing.T) {
	r := newRig(t)
	for fields, phrase := range map[string]string{
		`"tim_limit": 5`:                     `"tim_limit" has no effect`,
		`"group_id": "staff"`:                `"group_id" has no effect`,
		`"flags": ["MAGNETIC"]`:              `"flags.MAGNETIC" has no effect`,
		`"kill_on_node_fail": false`:         `"kill_on_node_fail" has no effect. A job ends`,
		`"kill_warning_delay": 30`:           `"kill_warning_delay" has no effect`,
		`"rlimits": {"memlock": 5}`:          `"memlock" of rlimits has no effect`,
		`"script": "#!/bin/sh\n#SBATCH -n2"`: "#SBATCH lines are not read",
	} {
		got := r.submit(fields)
		if got.status != http.StatusOK || len(got.Warnings) != 1 {
			t.Fatalf("%s: %s", fields, got.text)
		}
		slurmtest.Contains(t, fields, got.Warnings[0].Description, phrase)
	}
}

func TestBadDescriptionsAreRefusedByTheirField(t *testing.T) {
	r := newRig(t)
	for fields, phrase := range map[string]string{
		`"tasks": -1`:        "tasks: it must not be negative",
		`"tasks": 1.5`:       "tasks: it must be a whole number",
		`"tasks": [1]`:       "tasks: it must be a whole number",
		`"name": {"a": 1}`:   "name: it must be a string",
		`"name": "a\u0000b"`: "name: it holds a NUL",
		`"hold": "perhaps"`:  "hold: it must be true or false",
		`"array": "9-1"`:     "array: ",
		`"memory_per_cpu": 1, "memory_per_node": 1`: "exclude each other",
		`"reboot": true`:                                           "reboot: not supported",
		`"x11": ["BATCH_NODE"]`:                                    "x11: not supported",
		`"flags": ["TEST_NOW_ONLY"]`:                               "flags.TEST_NOW_ONLY: not supported",
		`"tres_per_job": "gres/fpga:1"`:                            "tres_per_job: only gres/gpu",
		`"environment": []`:                                        "environment: it is required",
		`"environment": ["A=b", "key"]`:                            "environment: item 2 is not NAME=VALUE",
		`"current_working_directory": ""`:                          "current_working_directory: it is required",
		`"script": "true"`:                                         "script: This does not look like a batch script",
		`"script": "#!/bin/sh\n#DW\tx"`:                            "no burst buffers",
		`"script": null`:                                           "script: it is required",
		`"script": "#!` + strings.Repeat("x", job.MaxScript) + `"`: "over the limit",
	} {
		r.submit(fields).requireError(t, fields, http.StatusUnprocessableEntity, phrase)
	}
	r.submit(`"user_id": "root"`).requireError(t, "user_id", http.StatusForbidden, "the token's user")

	var manyFields strings.Builder
	for i := range maxFields {
		fmt.Fprintf(&manyFields, `"%d": 1, `, i)
	}
	r.submit(manyFields.String()+`"a": 1`).requireError(t, "fields", http.StatusUnprocessableEntity, "over 256")
	for body, status := range map[string]int{
		`{"job":`:                      http.StatusBadRequest,
		`{} {}`:                        http.StatusBadRequest,
		`[]`:                           http.StatusBadRequest,
		`null`:                         http.StatusUnprocessableEntity,
		`{"jobs": [{}, {}]}`:           http.StatusUnprocessableEntity,
		strings.Repeat(" ", maxBody+1): http.StatusRequestEntityTooLarge,
		`{"a": [` + strings.Repeat("{},", maxValues) + `{}]}`: http.StatusRequestEntityTooLarge,
	} {
		r.send("POST", v41+"job/submit", body).requireError(t, body, status, "")
	}
	for _, request := range r.Calls() {
		if request.Op == string(api.Submit) {
			t.Fatal("a job was submitted")
		}
	}
}

func TestAJobMayComeInAListAndItsScriptBesideIt(t *testing.T) {
	r := newRig(t)
	const body = `{"script": "#!/bin/beside", "jobs": [{"current_working_directory": "/", "environment": {"A": 1}}]}`
	got := r.send("POST", v41+"job/submit/", body)
	got.requireSuccess(t, body)
	slurmtest.Contains(t, "answer", got.text, `"job_id": 42`)
	program := slurmtest.Last(t, r.Daemon, api.Submit).Program
	slurmtest.Equal(t, "program", program.Script+" "+program.Env.Entries()[0], "#!/bin/beside A=1")
}

func TestAnUpdateAsksForWhatTheSameKeysDo(t *testing.T) {
	r := newRig(t)
	for fields, keys := range map[string]string{
		`"comment": "", "name": "n", "requeue": false, "nice": 3`:    "Comment= JobName=n Requeue=0 Nice=3",
		`"time_limit": {"set": true, "number": 7}, "array": ""`:      "TimeLimit=7",
		`"minimum_nodes": 2, "memory_per_node": 100, "tasks": 4`:     "NumNodes=2 MinMemoryNode=100 NumTasks=4",
		`"begin_time": 1900000000, "standard_output": "/o"`:          "StartTime=uts1900000000 StdOut=/o",
		`"mail_type": ["TIME=100%"], "excluded_nodes": ["n1", "n2"]`: "MailType=TIME_LIMIT ExcNodeList=n1,n2",
	} {
		r.MustRun(t, "scontrol update JobId=10 "+keys, "")
		want := slurmtest.Last(t, r.Daemon, api.Update)
		r.MustRun(t, "scontrol update JobId=7 Comment=between", "")
		r.send("POST", v41+"job/10", "{"+fields+"}").requireSuccess(t, fields)
		slurmtest.Equal(t, fields, slurmtest.Last(t, r.Daemon, api.Update), want)
	}
	r.send("POST", v41+"job/10", `{"hold": false}`).requireSuccess(t, "hold")
	slurmtest.Equal(t, "hold", slurmtest.Last(t, r.Daemon, api.Control).Verb, api.Unhold)
	for body, phrase := range map[string]string{
		`{}`:                               "changes nothing",
		`{"time_limit": -5}`:               "must not be negative",
		`{"array": "1-5", "comment": "c"}`: "array: it cannot be changed",
	} {
		r.send("POST", v41+"job/10", body).requireError(t, body, http.StatusUnprocessableEntity, phrase)
	}
}
