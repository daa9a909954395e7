package job

import "testing"

func TestPatternLanguage(t *testing.T) {
	j := unevenJob()
	for pattern, want := range map[string]string{
		"%x-%u-%N-%n-%t.%j": "fit-ada-n2-1-7.42",
		"%J %s":             "42.3 3",
		"%4j-%2t-%3J":       "0042-07-042.3",
		"%A_%a":             "42_4294967294",
		"100%% %q %4z %":    "100% %q %4z %",
		"%5":                "%5", `a\%j`: "a%j",
		"%99999999999999999999j": "0000000042",
		"%é%j":                   "%é42",
	} {
		if got := expandPattern(pattern, j, Place{Step: 3, Node: "n2", NodeID: 1, Rank: 7}); got != want {
			t.Errorf("%q gave %q, want %q", pattern, got, want)
		}
	}
}

func TestOutputPathsOfABatchScript(t *testing.T) {
	j := unevenJob()
	check := func(files Files, stdout, stderr string) {
		t.Helper()
		j.Request.Files = files
		if out, err := j.OutputPaths(); out != stdout || err != stderr {
			t.Errorf("%+v gave %q and %q, want %q and %q", files, out, err, stdout, stderr)
		}
	}
	check(Files{}, "/work/slurm-42.out", "/work/slurm-42.out")
	check(Files{Stdout: "../%N.%J.%s", Stderr: "/logs/e"}, "/work/../n1.42.batch", "/logs/e")
	j.Array = &Array{ID: 40, Index: 13}
	j.Allocation = nil
	check(Files{Stderr: "%N.%b"}, "/work/slurm-40_13.out", "/work/%N.3")
	check(Files{Stdout: "none"}, "/dev/null", "/dev/null")
	j.Request.Batch = false
	check(Files{}, "", "")
}
