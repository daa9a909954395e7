package importer

import (
	"fmt"
	"strings"
	"testing"
)

// numbered repeats a format with the numbers from 0.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestFilesThatEachIncludeTheNextSeveralTimesAreRefused(t *testing.T) {
	var files []string
	for i := range 13 {
		files = append(files, fmt.Sprint(i), strings.Repeat(fmt.Sprintln("Include", i+1), 4))
	}
	files = append(files, "13", "")
	_, _, err := imported(t, "Include 0", files...)
	if err == nil || !strings.Contains(err.Error(), "over the limit of 2000 files") {
		t.Error(err)
	}
}

func TestFilesOverALimitAreRefused(t *testing.T) {
	const tooLarge = "written out for each node, the files are over the limit of 32 MiB"
	const tooManyOnLine = "over the limit of 100 settings for a line"
	long := strings.Repeat("x", 200)
	hosts := "n[1-10000]" + long
	nodes := "NodeName=" + hosts + " Feature=f\n"
	feature := " Feature=" + strings.Repeat("x", 10_000) + "\n"
	for name, test := range map[string]struct{ slurm, gres, topology, want string }{
		"settings":       {slurm: strings.Repeat("a=b c=d\n", 60_000), want: "over the limit of 100000 settings"},
		"one line":       {slurm: strings.Repeat("a=b ", 1000), want: tooManyOnLine},
		"defaults":       {slurm: numbered("NodeName=DEFAULT k%d=1\n", 1000), want: "line 101: it is " + tooManyOnLine},
		"a long name":    {slurm: "ClusterName=" + long + "\nInclude " + strings.Repeat("%c", 99), want: "4096 bytes"},
		"wildcards":      {slurm: "Include */*/*", want: "wildcards in over 2 parts"},
		"a long line":    {slurm: "NodeName=n[1-60000]" + feature, want: tooLarge},
		"a long default": {slurm: "NodeName=DEFAULT" + feature + numbered("NodeName=n%d\n", 9000), want: tooLarge},
		"partitions":     {slurm: nodes + numbered("PartitionName=p%d Nodes="+hosts+"\n", 9000), want: tooLarge},
		"node sets":      {slurm: nodes + "NodeSet=s Feature=f\nPartitionName=p Nodes=s.[1-60000]", want: tooLarge},
		"GPUs":           {slurm: nodes, gres: strings.Repeat("NodeName="+hosts+"\n", 9000), want: tooLarge},
		"switches":       {slurm: nodes, topology: numbered("SwitchName=s%d Nodes="+hosts+"\n", 9000), want: tooLarge},
	} {
		_, _, err := imported(t, test.slurm, "gres.conf", test.gres, "topology.conf", test.topology)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %.300v, want %q", name, err, test.want)
		}
	}
}

func TestALineForEachOfManyNodesGivesAFileThatLoads(t *testing.T) {
	_, text, err := imported(t, numbered("NodeName=n%d CPUs=8 RealMemory=1000 Weight=5\n", 20_000))
	if err != nil || !strings.Contains(text, "and 18000 more") {
		t.Errorf("%v\n%.300s", err, text)
	}
}
