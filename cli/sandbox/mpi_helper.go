package sandbox

import (
	"os/exec"

	"skerry/cli/sandbox/mpi"
)

// runMPIHelper stays the parent of Open MPI's helper, since the disguise lasts only as long as this process.
func runMPIHelper(argv []string) error {
	if err := mpi.DisguiseLoopback(); err != nil {
		return err
	}
	return runInForeground(exec.Command(argv[0], argv[1:]...), catchSignals())
}
