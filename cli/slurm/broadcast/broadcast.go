// Package broadcast copies a file to each node of a job, for sbcast and srun --bcast. It needs nothing special of the
// cluster: it runs a step with one task on each node, all of which read the file as their input.
package broadcast

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/job"
)

// File says what to copy, and where. The copies always get the source's mode.
type File struct {
	Source string
	// Destination is an absolute path on the nodes.
	Destination string
	// Replace allows for a destination that exists, and KeepTime gives it the source's time of modification.
	Replace  bool
	KeepTime bool
}

// receiverScript is the task on each node. It writes a temporary file and renames that, so no reader ever sees a part.
// Its arguments are the path ($1), the size ($2), the mode ($3), the time of modification or "" ($4), and whether to
// replace a file that exists ($5).
const receiverScript = `set -e
refuse() { echo "sbcast: error: $SLURMD_NODENAME: $*" >&2; exit 1; }
if [ -e "$1" ] && [ ! -f "$1" ]; then refuse "$1 is not a plain file; name one, or end a directory's name with /"; fi
if [ "$5" = false ] && { [ -e "$1" ] || [ -L "$1" ]; }; then refuse "$1 exists; --force replaces it"; fi
part=$(mktemp "$1.XXXXXX")
trap 'rm -f "$part"' EXIT
cat >"$part"
[ "$(wc -c <"$part")" -eq "$2" ]
chmod "$3" "$part"
[ -z "$4" ] || touch -d "@$4" "$part"
mv -fT "$part" "$1"`

// Copy returns once every node of a running job has the whole file.
func Copy(ctx context.Context, inv *command.Invocation, j *job.Job, f File) error {
	file, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; pack a directory with tar", f.Source)
	}
	srun := srunOnEachNode(ctx, inv, j, f.receiverCommand(info))
	srun.Stdin = file
	srun.Stderr = inv.Stderr
	if err := srun.Run(); err != nil {
		return fmt.Errorf("%s did not reach every node: %w", f.Source, err)
	}
	return nil
}

func (f File) receiverCommand(info fs.FileInfo) []string {
	size := format.Int(info.Size())
	mode := fmt.Sprintf("%o", info.Mode().Perm())
	modified := ""
	if f.KeepTime {
		modified = format.Int(info.ModTime().Unix())
	}
	replace := strconv.FormatBool(f.Replace)
	return []string{"/bin/sh", "-c", receiverScript, "sbcast", f.Destination, size, mode, modified, replace}
}

// srunOnEachNode prepares this binary to run as srun, with one task on each of a job's nodes.
func srunOnEachNode(ctx context.Context, inv *command.Invocation, j *job.Job, argv []string) *exec.Cmd {
	nodes := format.Int(len(j.Allocation))
	options := []string{
		"--jobid=" + format.Int(j.ID), "--job-name=sbcast", "--overlap", "--mpi=none", "--chdir=/",
		"--nodes=" + nodes, "--ntasks=" + nodes, "--ntasks-per-node=1", "--cpus-per-task=1",
	}
	srun := exec.CommandContext(ctx, "/proc/self/exe", append(options, argv...)...)
	srun.Args[0] = "srun"
	// The caller's input variables are meant for its own steps.
	srun.Env = slices.DeleteFunc(slices.Clone(inv.Environ), func(variable string) bool {
		return strings.HasPrefix(variable, "SLURM_") || strings.HasPrefix(variable, "SRUN_")
	})
	return srun
}
