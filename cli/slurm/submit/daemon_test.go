package submit

import (
	"strings"
	"testing"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/slurmtest"
)

// fakeLogin stands in for the profile of whoever runs the tests.
func fakeLogin(*command.Invocation) ([]string, error) {
	return []string{"B=profile", "MODULEPATH=/opt"}, nil
}

func startDaemon(t testing.TB) *slurmtest.Daemon {
	return slurmtest.Start(t, sbatchCommand(fakeLogin), qsubCommand(fakeLogin), Srun(), Salloc())
}

// savedOnWindows is ASCII text as Notepad's "Unicode" saves it.
func savedOnWindows(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(strings.ReplaceAll(text, "\n", "\r\n"), ""), "\x00") + "\x00"
}
