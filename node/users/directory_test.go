package users

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"skerry/job"
)

func TestTheLastGoodAnswerOutlastsAnOutage(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	var d Directory
	getentDoes := func(script string) {
		if err := os.WriteFile(filepath.Join(dir, "getent"), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
		for q, answer := range d.cache.answers {
			d.cache.answers[q] = cachedAnswer{account: answer.account} // It has expired.
		}
	}
	ann := job.User{UID: 64001, GID: 65000}
	for _, script := range []string{
		`[ $2 = group ] && echo students:x:65000: || echo ann:x:64001:65000::/home/ann:/bin/zsh`,
		"exit 1",
		"exit 2",
	} {
		getentDoes(script)
		u, err := d.Describe(ann)
		if err != nil || u.Name != "ann" || u.Home != "/home/ann" || !slices.Equal(u.GroupNames, []string{"students"}) {
			t.Errorf("with %q: got %+v, %v", script, u, err)
		}
	}

	ann.Groups = []uint32{65001}
	getentDoes("exit 1")
	if u, err := d.Describe(ann); err == nil {
		t.Errorf("a group that could not be looked up gives %+v", u)
	}
	getentDoes("exit 2")
	if u, err := d.Describe(ann); err != nil || !slices.Equal(u.GroupNames, []string{"students", "65001"}) {
		t.Errorf("a group that has no entry gives %+v, %v", u, err)
	}
}
