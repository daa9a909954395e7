package control

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// Sbcast returns the command that copies a file to each node of a job. It needs nothing special of the cluster:
// it runs a step with one task on each node, all of which read the file as their input.
func Sbcast() command.Command {
	return command.Command{
		Name:     "sbcast",
		Summary:  "copy a file to each node of a job",
		Operands: "FILE DESTINATION",
		Options:  func() option.Table { return new(sbcastOptions).table() },
		Run:      runSbcast,
	}
}

// sbcastOptions is all that sbcast's options can say.
type sbcastOptions struct {
	jobID    string
	force    bool
	preserve bool
}

func (o *sbcastOptions) table() option.Table {
	const travelsAsInput = "The file travels as a step's input."
	return append(command.HelpOptions("--help"),
		option.Text("-j --jobid=JOB $SLURM_JOB_ID", &o.jobID,
			"Copy to the nodes of this job."),
		option.Flag("-f --force $SBCAST_FORCE", &o.force,
			"Replace a file that exists."),
		option.Flag("-p --preserve $SBCAST_PRESERVE", &o.preserve,
			"Keep the time of modification. The mode is always kept."),
		option.Ignore("-C --compress[=LIBRARY]", travelsAsInput),
		option.Ignore("-F --fanout=N --treewidth", travelsAsInput),
		option.Ignore("-s --size=BYTES", travelsAsInput),
		option.Ignore("-t --timeout=SECONDS", travelsAsInput),
		option.Ignore("-v --verbose", "There is nothing more to print."),
		option.Ignore("--exclude=DIRS", "No libraries are sent."),
		option.Refuse("--send-libs[=yes|no]", "copy each library with its own sbcast"),
	)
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

func runSbcast(inv *command.Invocation) error {
	var o sbcastOptions
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return err
	}
	if len(operands) != 2 {
		return errors.New("name a file and its place on the nodes, as in: sbcast data.bin /tmp/data.bin")
	}
	if o.jobID == "" {
		return errors.New("run this inside a job, or name one with --jobid")
	}
	j, err := findRunningJob(inv, o.jobID)
	if err != nil {
		return err
	}
	return o.copyToNodes(inv, j, operands[0], operands[1])
}

func findRunningJob(inv *command.Invocation, id string) (*job.Job, error) {
	ref, err := job.ParseRef(id)
	if err != nil {
		return nil, err
	}
	list, err := api.Jobs.Do(inv.Ctx, inv.Client, query.WholeJobs(api.JobFilter{Refs: []job.Ref{ref}}))
	if err != nil {
		const statusOfNoAnswer = 255
		prefix := fmt.Sprintf("sbcast: error: Slurm job %s lookup error", ref)
		return nil, query.NoAnswer(inv, err, prefix, statusOfNoAnswer)
	}
	for _, j := range list.Jobs {
		// An array's id brings all of its elements, and is also the id of one of them.
		isMeant := j.ID == ref.ID || len(list.Jobs) == 1
		if isMeant && j.State == job.Running {
			return j, nil
		}
	}
	return nil, fmt.Errorf("job %s is not running", ref)
}

func (o *sbcastOptions) copyToNodes(inv *command.Invocation, j *job.Job, source, destination string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; pack a directory with tar", source)
	}
	if strings.HasSuffix(destination, "/") {
		destination += filepath.Base(source)
	}
	destination, err = filepath.Abs(destination)
	if err != nil {
		return err
	}
	srun := srunOnEachNode(inv, j, o.receiverCommand(destination, info))
	srun.Stdin = file
	srun.Stderr = inv.Stderr
	if err := srun.Run(); err != nil {
		return fmt.Errorf("%s did not reach every node: %w", source, err)
	}
	return nil
}

func (o *sbcastOptions) receiverCommand(destination string, info fs.FileInfo) []string {
	size := format.Int(info.Size())
	mode := fmt.Sprintf("%o", info.Mode().Perm())
	modified := ""
	if o.preserve {
		modified = format.Int(info.ModTime().Unix())
	}
	replace := strconv.FormatBool(o.force)
	return []string{"/bin/sh", "-c", receiverScript, "sbcast", destination, size, mode, modified, replace}
}

// srunOnEachNode prepares this binary to run as srun, with one task on each of a job's nodes.
func srunOnEachNode(inv *command.Invocation, j *job.Job, argv []string) *exec.Cmd {
	nodes := format.Int(len(j.Allocation))
	options := []string{
		"--jobid=" + format.Int(j.ID), "--job-name=sbcast", "--overlap", "--mpi=none", "--chdir=/",
		"--nodes=" + nodes, "--ntasks=" + nodes, "--ntasks-per-node=1", "--cpus-per-task=1",
	}
	srun := exec.CommandContext(inv.Ctx, "/proc/self/exe", append(options, argv...)...)
	srun.Args[0] = "srun"
	// The caller's input variables are meant for its own steps.
	srun.Env = slices.DeleteFunc(slices.Clone(inv.Environ), func(variable string) bool {
		return strings.HasPrefix(variable, "SLURM_") || strings.HasPrefix(variable, "SRUN_")
	})
	return srun
}
