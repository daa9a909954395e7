package slurm

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/node/api"
)

func startDaemon(t testing.TB) *slurmtest.Daemon {
	return slurmtest.Start(t, commands()...)
}

func TestEveryCommandHasHelpAVersionAndDistinctOptions(t *testing.T) {
	d := startDaemon(t)
	for _, m := range Manuals() {
		result := d.Run(t, m.Name+" --version", "")
		if result.Status != 0 || result.Stdout != "slurm 24.11.5 (skerry)\n" {
			t.Errorf("%s --version: %d, %q", m.Name, result.Status, result.Stdout)
		}
		result = d.Run(t, m.Name+" --no-such-thing", "")
		if result.Status != 1 || !strings.HasPrefix(result.Stderr, m.Name+": error: unrecognized option") {
			t.Errorf("%s with an unknown option: %d, %q", m.Name, result.Status, result.Stderr)
		}
		help := d.Run(t, m.Name+" --help", "").Stdout
		seen := map[string]bool{}
		for _, o := range m.Options {
			if !strings.Contains(help, o.Name()) || o.Help == "" {
				t.Errorf("%s %s has no help", m.Name, o.Name())
			}
			for _, name := range slices.Concat(o.Long, strings.Fields(o.Short)) {
				if seen[name] {
					t.Errorf("%s has two options named %s", m.Name, name)
				}
				seen[name] = true
			}
		}
	}
}

func TestNodesAreNamedInAnyCase(t *testing.T) {
	d := startDaemon(t)
	n1 := []string{"n1"}
	d.MustRun(t, "scancel -w N1", "")
	slurmtest.Equal(t, "scancel", slurmtest.Last(t, d, api.Cancel).Filter.Nodes, n1)
	d.MustRun(t, "squeue -w N1.lab.org", "")
	slurmtest.Equal(t, "squeue", slurmtest.Last(t, d, api.Jobs).Nodes, n1)
	d.MustRun(t, "sacct -N N1", "")
	slurmtest.Equal(t, "sacct", slurmtest.Last(t, d, api.History).Nodes, n1)
	d.MustRun(t, "scontrol update NodeName=N1 State=RESUME", "")
	slurmtest.Equal(t, "update", slurmtest.Last(t, d, api.UpdateNodes).Names, n1)
	d.MustRun(t, "scontrol update JobId=10 ExcNodeList=N1", "")
	slurmtest.Equal(t, "job", slurmtest.Last(t, d, api.Update).Shape.Exclude, n1)
	d.MustRun(t, "scontrol update Reservation=course Nodes+=N1", "")
	slurmtest.Equal(t, "reservation", slurmtest.Last(t, d, api.Reserve).Reservation.Nodes, n1)
	slurmtest.Equal(t, "sinfo", d.Run(t, "sinfo -h -n N1 -o %N", "").Stdout, "n1\n")
	slurmtest.Contains(t, "show", d.Run(t, "scontrol show node N1", "").Stdout, "NodeName=n1")
}

func TestALinkReplacesNoData(t *testing.T) {
	t.Chdir(t.TempDir())
	slurmtest.WriteFile(t, "squeue", "notes")
	_, err := Link(".", "/usr/bin/skerry", true)
	if err == nil || !strings.Contains(err.Error(), "is not a command") {
		t.Errorf("a link in place of notes: %v", err)
	}
}

// The conformance cases have the documents' shapes, on a cluster without GPUs, devices and licences.
func TestDocumentsHaveGPUsDevicesAndLicences(t *testing.T) {
	d := startDaemon(t)
	d.UseGresSample()
	for line, phrases := range map[string][]string{
		"squeue --json": {
			`"gres_detail":["gpu:a100:1(IDX:1),fpga(CNT:1)"]`, `"gres_detail":["shard:3(3/8,0/8)"]`,
			`"licenses":"ansys:1,matlab:1"`, `"tres_per_node":"gres/shard:a100:3"`,
		},
		"sinfo --json": {`"gres":{"total":"gpu:a100:2,shard:a100:16,fpga:1","used":"gpu:a100:1(IDX:1),`},
		"sacct --json -j 1": {
			`{"count":3,"id":1006,"name":"shard","type":"gres"}`,
			`{"count":40,"id":1005,"name":"gpuutil","node":"n1","task":0,"type":"gres"}`,
		},
		"sacct --json -j 2": {`{"count":1,"id":1001,"name":"gpu","type":"gres"}`},
		"scontrol --json show licenses MATLAB": {
			`"licenses":[{"Free":0,"LastConsumed":0,"LastDeficit":0,"LastUpdate":0,"LicenseName":"matlab",` +
				`"Remote":false,"Reserved":0,"Total":2,"Used":2}]`,
		},
	} {
		result := d.Run(t, line, "")
		var compact bytes.Buffer
		if err := json.Compact(&compact, []byte(result.Stdout)); err != nil {
			t.Fatalf("%s: %v, %s", line, err, result.Stderr)
		}
		for _, phrase := range phrases {
			slurmtest.Contains(t, line, compact.String(), phrase)
		}
	}
}

func TestLinkingLeavesASitesOwnPBSAlone(t *testing.T) {
	site := t.TempDir()
	t.Setenv("PATH", site)
	linkIn := func(dir string) []string {
		linked, err := Link(dir, "/usr/bin/skerry", true)
		if err != nil {
			t.Fatal(err)
		}
		return linked
	}
	slurmtest.Equal(t, "without PBS", linkIn(t.TempDir()), Names())
	slurmtest.WriteFile(t, filepath.Join(site, "qstat"), "#!/bin/sh")
	slurmtest.Equal(t, "with PBS on the path", linkIn(t.TempDir()), SlurmNames())
	slurmtest.Equal(t, "with PBS in the directory", linkIn(site), SlurmNames())
	if text, _ := os.ReadFile(filepath.Join(site, "qstat")); string(text) != "#!/bin/sh" {
		t.Errorf("qstat is now %q", text)
	}
}
