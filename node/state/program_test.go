package state

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"skerry/job"
)

func TestASweepStoresItsEnvironmentOnceAndGetsItBackWhole(t *testing.T) {
	const jobs = 100
	var common []string
	for i := range 200 {
		common = append(common, fmt.Sprintf("V%d=\xff%s", i, strings.Repeat("x", i%70)))
	}
	envOf := func(id job.ID) job.Environ {
		own := job.Environ(fmt.Sprintf("\x00SAMPLE=%d\x00", id))
		return job.JoinEnviron(common[:50]) + own + job.JoinEnviron(common[50:])
	}
	r := newRig(t)
	for id := job.ID(1); id <= jobs; id++ {
		r.State.submit(&Submission{Program: &job.Program{Script: "#!/bin/sh", Env: envOf(id)}})
	}
	var snapshot bytes.Buffer
	if err := r.Snapshot()(&snapshot); err != nil || snapshot.Len() > jobs*len(envOf(1))/4 {
		t.Fatalf("the snapshot takes %d bytes, %v", snapshot.Len(), err)
	}
	restored, err := Restore(&snapshot)
	if err != nil {
		t.Fatal(err)
	}
	for id := job.ID(1); id <= jobs; id++ {
		if p := restored.Program(id, job.BatchStep); p.Env != envOf(id) || p.Script != "#!/bin/sh" {
			t.Fatalf("job %d has %+v", id, p)
		}
	}
}
