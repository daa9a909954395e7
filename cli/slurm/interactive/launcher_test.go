package interactive

import (
	"strings"
	"testing"

	"skerry/job"
)

func TestTheProgramAndItsRanksAreFoundInMpirunsCommand(t *testing.T) {
	for kind, cases := range map[mpirunKind]map[string]job.Launcher{
		openMPI: {
			"./solver -n 3": {Program: "./solver", Local: true},
			"-np 6 --mca btl self,tcp -x A=1 --bind-to core solver": {Program: "solver", Ranks: 6, Local: true},
			"--map-by ppr:3:node --oversubscribe solver":            {Program: "solver", Ranks: 12, Local: true},
			"--nolocal --np=2 boss 7 : -n 5 worker":                 {Program: "boss", Ranks: 7},
			"-n":                                                    {Local: true},
		},
		hydra: {
			"-genv A 1 -genv B=2 -ppn 2 solver":   {Program: "solver", Ranks: 8},
			"-n 5 -ppn 2 -f hosts -l python a.py": {Program: "python", Ranks: 5},
		},
	} {
		for line, want := range cases {
			if got := parseLauncher(kind, strings.Fields("mpirun "+line), 4); got != want {
				t.Errorf("%s: got %+v, want %+v", line, got, want)
			}
		}
	}
}
