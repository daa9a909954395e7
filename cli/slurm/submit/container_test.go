package submit

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
)

func TestContainerOptionsAreReadAsPyxisUsersWriteThem(t *testing.T) {
	d := startDaemon(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	const torch = "nvcr.io#nvidia/pytorch:23.10-py3"
	for directives, want := range map[string]*job.Container{
		`--container-image nvcr.io\#nvidia/pytorch:23.10-py3`:  {Image: torch},
		`--container-image=nvcr.io#nvidia/pytorch:23.10-py3`:   {Image: torch},
		`--container-image="nvcr.io#nvidia/pytorch:23.10-py3"`: {Image: torch},
		"--container-image=./ubuntu+latest.sqsh":               {Image: dir + "/ubuntu+latest.sqsh"},
		"--container-image=x.sif -D /a":                        {Image: "/a/x.sif"},
		"--no-container-entrypoint":                            nil,
		"--container-image=u --container-mounts=/a,b/:/b/:ro+rprivate --container-mounts=/c:/d:rw,": {
			Image: "u",
			Mounts: []job.Mount{
				{Source: "/a", Target: "/a"},
				{Source: dir + "/b", Target: "/b", ReadOnly: true},
				{Source: "/c", Target: "/d"},
			},
		},
		"--container-image=u --container-mount-home --container-writable --no-container-remap-root": {
			Image: "u", MountHome: new(true), Writable: new(true), RemapRoot: new(false),
		},
	} {
		d.MustRun(t, "sbatch", "#!/bin/sh\n#SBATCH "+directives+"\n")
		slurmtest.Equal(t, directives, slurmtest.Last(t, d, api.Submit).Request.Container, want)
	}

	d.MustRun(t, "A=1 sbatch --export=NIL --container-image=u --container-env=A,B=2 --wrap true", "")
	submission := slurmtest.Last(t, d, api.Submit)
	slurmtest.Equal(t, "names", submission.Request.Container.Env, []string{"A", "B"})
	if env := submission.Program.Env.Entries(); !slices.Contains(env, "A=1") || !slices.Contains(env, "B=2") {
		t.Errorf("the job has only %q", env)
	}
}

func TestContainerOptionsThatCannotBeHonouredAreRefused(t *testing.T) {
	d := startDaemon(t)
	for options, want := range map[string]string{
		"--container-image=":                            "not an image",
		"--container-image=dockerd://a":                 "dockerd://",
		"--container-name=a":                            "add --container-image",
		"--container-mounts=/a:b":                       "starts with /",
		"--container-mounts=/a:/b:noexec":               "noexec",
		"--container-mounts=tmpfs:/b":                   "tmpfs",
		"--container-image=u --container-entrypoint":    "entry point",
		"--container-image=u --container-save=./u.sqsh": "apptainer build",
	} {
		_, err := readSrun(d.Invocation(t, "srun "+options+" true", ""))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
	_, err := readSrun(d.Invocation(t, "SKERRY_CONTAINER=step srun --jobid=7 true", ""))
	if err == nil || !strings.Contains(err.Error(), "--container-image") {
		t.Errorf("an srun in a step's container got %v", err)
	}
}
