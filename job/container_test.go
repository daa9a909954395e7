package job

import (
	"reflect"
	"strings"
	"testing"
)

func TestParseReference(t *testing.T) {
	const digest = "@sha256:0a1b"
	for text, want := range map[string]Reference{
		"ubuntu:22.04":                     {URI: "docker://ubuntu:22.04"},
		"nvcr.io#nvidia/pytorch:23.10-py3": {URI: "docker://nvcr.io/nvidia/pytorch:23.10-py3"},
		"docker://host:5005/a/b":           {URI: "docker://host:5005/a/b"},
		"oras://host/a:1":                  {URI: "oras://host/a:1"},
		"$oauthtoken@host#a":               {URI: "docker://host/a", User: "$oauthtoken"},
		"me@lab:p:w@host#a":                {URI: "docker://host/a", User: "me@lab", Password: "p:w"},
		"host:5000#a" + digest:             {URI: "docker://host:5000/a" + digest, Pinned: true},
		"me@host/a:1" + digest:             {URI: "docker://host/a" + digest, User: "me", Pinned: true},
	} {
		if got, err := ParseReference(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "docker://", "dockerd://a", "-a", "a b", "a:", "$IMAGE", "me:secret@"} {
		if _, err := ParseReference(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got the error %v", text, err)
		}
	}
}

func TestAStepRunsInItsOwnImageOrElseInItsJobs(t *testing.T) {
	data := Mount{Source: "/data", Target: "/data"}
	code := Mount{Source: "/code", Target: "/code"}
	jobs := &Container{Image: "a", Name: "n", Mounts: []Mount{data}, WorkDir: "/w", Writable: new(true)}
	for name, c := range map[string]struct {
		jobs, own, want *Container
		step            StepID
	}{
		"neither":          {},
		"options alone":    {own: &Container{WorkDir: "/x"}},
		"a name alone":     {own: &Container{Name: "n"}, want: &Container{Name: "n"}},
		"the script":       {jobs: jobs, step: BatchStep, want: jobs},
		"an image its own": {jobs: jobs, own: &Container{Image: "b"}, want: &Container{Image: "b"}},
		"a plain step": {
			jobs: jobs,
			want: &Container{Image: "a", Mounts: []Mount{data}, WorkDir: "/w", Writable: new(true)},
		},
		"options on top": {
			jobs: jobs,
			own:  &Container{Mounts: []Mount{code}, Writable: new(false)},
			want: &Container{Image: "a", Mounts: []Mount{data, code}, WorkDir: "/w", Writable: new(false)},
		},
	} {
		j := &Job{Request: Request{Batch: true, Container: c.jobs}}
		got := j.ContainerOf(&Step{ID: c.step, Options: StepOptions{Container: c.own}})
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestADirectoryInAContainerIsTracedToTheHost(t *testing.T) {
	mounts := []Mount{{Source: "/scratch/out", Target: "/work/out"}, {Source: "/code", Target: "/work"}}
	j := &Job{
		User:    User{Home: "/home/u"},
		Request: Request{WorkDir: "/submit", Container: &Container{Mounts: mounts, MountHome: new(true)}},
	}
	for inside, want := range map[string]string{
		"/work":       "/code",
		"/work/out/1": "/scratch/out/1",
		"/home/u/a":   "/home/u/a",
		"/workspace":  "/submit",
	} {
		step := &Step{Options: StepOptions{WorkDir: inside, Container: &Container{Nested: true}}}
		if got := j.OnHost(step).Options.WorkDir; got != want {
			t.Errorf("%s: got %s, want %s", inside, got, want)
		}
	}
}
