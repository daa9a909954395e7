package container

import (
	"slices"
	"strings"
	"testing"

	"skerry/job"
)

func TestWhatEnrootKeepsInAnImageIsRead(t *testing.T) {
	dir, found := enrootWorkDir("# a label\nmkdir -p \"/my work\"\ncd \"/my work\" && unset OLDPWD || exit 1\n")
	if dir != "/my work" || !found {
		t.Errorf("got %q, %v", dir, found)
	}
	if _, found := enrootWorkDir("#!/bin/sh\ncd \"/\"\n"); found {
		t.Error("another system's /etc/rc was taken for Enroot's")
	}
	got := enrootVariables("PATH=/opt/bin:/bin\n# A=1\nB=\"x y\"\nC=a=$b\nHOME=/root\n\n")
	if want := []string{"PATH=/opt/bin:/bin", "B=x y", "C=a=$b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailureIsToldWithoutTheWarningsBeforeIt(t *testing.T) {
	for output, want := range map[string]string{
		"WARNING: no passwd\nFATAL:   no image\nat all\n": "FATAL:   no image\nat all",
		"WARNING: no passwd\nexec format error\n":         "exec format error",
	} {
		if got := gist(output); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestApptainersOptions(t *testing.T) {
	v := invocation{mounts: []job.Mount{{Source: `/a,"b`, Target: "/c:d", ReadOnly: true}}, nvidia: true}
	got := strings.Join(v.options(false), " ")
	if want := ` --mount type=bind,"source=/a,""b",destination=/c:d,ro --nv --unsquash`; !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end with%s", got, want)
	}
}
