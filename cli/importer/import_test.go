package importer

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"skerry/job"
	"skerry/node/config"
	"skerry/topology"
)

const testSecret = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

var update = flag.Bool("update", false, "rewrite each testdata/*/skerry.toml")

func TestSitesGiveTheirFiles(t *testing.T) {
	for _, site := range []string{"islands", "workstation", "accounts"} {
		converted, err := convert(requestFor(filepath.Join("testdata", site)))
		got := converted.text
		path := filepath.Join("testdata", site, "skerry.toml")
		if err == nil && *update {
			err = os.WriteFile(path, []byte(got), 0o644)
		}
		if want, _ := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s: %v\n%s", site, err, got)
		}
	}
}

// requestFor names the slurm.conf in a directory, and its accounts.cfg if it has one.
func requestFor(dir string) request {
	r := request{path: filepath.Join(dir, "slurm.conf"), secret: testSecret, thisHost: "desk"}
	if _, err := os.Stat(filepath.Join(dir, "accounts.cfg")); err == nil {
		r.dumpPath = filepath.Join(dir, "accounts.cfg")
	}
	return r
}

// imported converts files given as name, text, name, text. The first is slurm.conf, and has no name.
func imported(t *testing.T, slurmConf string, others ...string) (*config.File, string, error) {
	t.Helper()
	dir := t.TempDir()
	files := append([]string{"slurm.conf", slurmConf}, others...)
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	converted, err := convert(requestFor(dir))
	if err != nil {
		return nil, "", err
	}
	file, err := config.Parse("the result", []byte(converted.text))
	return file, converted.text, err
}

func TestSwitchesBecomeIslands(t *testing.T) {
	const leaves = "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=c Nodes=n5\n"
	for topologyConf, want := range map[string]string{
		leaves:                                   "a: n[1-2] b: n[3-4] c: n5",
		leaves + "SwitchName=top Switches=a,b,c": "top: n[1-2] n[3-4] n5",
		leaves + "SwitchName=ab Switches=a,b\nSwitchName=dummy Switches=c":        "ab: n[1-2] n[3-4] c: n5",
		leaves + "SwitchName=spine1 Switches=a,b\nSwitchName=spine2 Switches=b,c": "spine1: n[1-2] n[3-4] n5",
		leaves + "SwitchName=x Switches=y\nSwitchName=y Switches=x":               "a: n[1-2] b: n[3-4] c: n5",
		"SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[3-5]":                    "a: n[1-3] n[4-5]",
		"BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-5]\nBlockSizes=2":      "b1: n[1-2] n[3-5]",

		"SwitchName=top Switches=leaf.[1-2]\nSwitchName=leaf.1 Nodes=n1\nSwitchName=leaf.2": "top: n1",
	} {
		file, _, err := imported(t, "NodeName=n[1-5]", "topology.conf", topologyConf)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, island := range file.Settings.Islands {
			got = append(got, island.Name+":")
			for _, names := range island.Switches {
				got = append(got, topology.Compress(names))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\ngot %q, want %q", topologyConf, got, want)
		}
	}
}

func TestGPUsKeepTheirTypes(t *testing.T) {
	for _, c := range [][3]string{
		{"gpu:2", "", ""},
		{"gpu:tesla:2(S:0)", "Name=gpu File=/dev/nvidia[2-5]", "tesla:/dev/nvidia2 tesla:/dev/nvidia3"},
		{
			"gpu:2",
			"Name=gpu Type=k80 File=/dev/nvidia0\nName=gpu Type=p100 File=/dev/nvidia1",
			"k80:/dev/nvidia0 p100:/dev/nvidia1",
		},
		{
			"gpu:b:1,gpu:a:1",
			"Name=gpu Type=a File=/dev/nvidia0\nName=gpu Type=b File=/dev/nvidia1",
			"a:/dev/nvidia0 b:/dev/nvidia1",
		},
		{"gpu:mi250:2", "AutoDetect=rsmi", "mi250:/dev/dri/renderD128 mi250:/dev/dri/renderD129"},
		{"gpu", "NodeName=n2 Name=gpu File=/dev/nvidia7\nNodeName=n1 Name=gpu File=/dev/nvidia1", "/dev/nvidia1"},
	} {
		file, _, err := imported(t, "NodeName=n[1-2] Gres="+c[0], "gres.conf", c[1])
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(file.Settings.Node("n1").Overrides.GPUs, " "); got != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "ClusterName=lab\nNodeName=n[1-4] CPUs=8 \\\n RealMemory=1000\n" +
		"PartitionName=main Nodes=ALL MaxTime=60\n"
	want, _, err := imported(t, clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"\ufeff" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"),
		strings.ToLower(clean),
		strings.ReplaceAll(clean, "\n", " \t\n  "),
		strings.ReplaceAll(clean, "=", " = "),
		strings.ReplaceAll(clean, " ", "\u00a0"),
		strings.TrimSpace(clean),
		"# caf\xe9\n" + clean,
		strings.ReplaceAll(clean, "ALL", `"ALL"`),
		strings.NewReplacer("ALL", "“ALL”", "lab", "‘lab’").Replace(clean),
		strings.ReplaceAll(clean, "\nP", "\n\u200bP"),
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
	} {
		if got, _, err := imported(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %v, %+v", text, err, got)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "no NodeName line",
		"N\x00o\x00":              "save the file as UTF-8",
		"\nNodeName=n1, n2":       `slurm.conf, line 2: "n2" is not KEY=VALUE`,
		"NodeName=n[1-999999999]": "line 1: NodeName: host list",
		"NodeName=a[1-60000]\nNodeName=b[1-9999]":            "line 2: NodeName: there are over 65536 nodes",
		"NodeName=n1 CPUs=many":                              `line 1: CPUs: "many" is not a whole number`,
		"NodeName=n1\nNodeName=n[1-2]":                       "line 2: NodeName: n1 is defined twice",
		"NodeName=n1 Gres=gpu:999999999":                     "from 0 to 256 GPUs",
		"NodeName=n1 Feature=\"a":                            `a " is not closed`,
		"NodeName=\nNodeName=n1":                             "line 1: NodeName: it names no node",
		"NodeName=n1\nPartitionName=p AllowGroups='staff'":   `line 2: AllowGroups: "'staff'" has quotes`,
		"NodeName=n1 Feature=“a”,“b”":                        "line 1: Feature: ",
		"Include slurm.conf":                                 "does a file include itself?",
		"Include nodes.conf":                                 `line 1: there is no file "nodes.conf"`,
		"NodeName=n1\nPartitionName=p Nodes=n1 MaxTime=soon": `line 2: MaxTime: "soon" is not a time`,
	} {
		if _, _, err := imported(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestUnknownSettingsAreListedAsText(t *testing.T) {
	_, text, err := imported(t, "NodeName=n1\nFrobnicate=\x1b[2J\nJobCompPass=hunter2\nOtherPass=hunter2")
	if err != nil || !strings.Contains(text, `line 2: Frobnicate=\x1b[2J`) || strings.Contains(text, "hunter2") {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestQuotedGroupsAndNamesInAnotherCase(t *testing.T) {
	_, text, err := imported(t, "SlurmctldHost=GPU3\nNodeName=gpu3,n1\nPartitionName=p Nodes=N1 AllowGroups=“staff”")
	if err != nil || !strings.Contains(text, `groups = ["staff"]`) || !strings.Contains(text, `nodes = "n1"`) {
		t.Errorf("%v\n%s", err, text)
	}
	if strings.Contains(text, "cpus = 0") {
		t.Errorf("a controller that is also a node runs no jobs:\n%s", text)
	}
}

func TestCountedResourcesAndLicensesAreCarriedOver(t *testing.T) {
	file, text, err := imported(t, "NodeName=n[1-2] Gres=gpu:1,FPGA:2,nic,scratch:4G,shard:8\n"+
		"Licenses=matlab:2,ansys@server,abaqus:many", "gres.conf", "Name=fpga File=/dev/fpga[0-1]")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(file.Settings.Node("n2").Overrides.Counted); got != "[{fpga 2} {nic 1}]" {
		t.Errorf("a node has %s", got)
	}
	want := job.Quantities{
		{Resource: job.License("ansys@server"), Amount: 1},
		{Resource: job.License("matlab"), Amount: 2},
	}
	if got := file.Settings.Policy.Resources; !slices.Equal(got, want) {
		t.Errorf("the cluster has %v", got)
	}
	for _, phrase := range []string{"is left out", "only the items of the form", "only counted"} {
		if !strings.Contains(text, phrase) {
			t.Errorf("the file lacks %q:\n%s", phrase, text)
		}
	}
}
