package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

type broadcast struct {
	job             string
	force, preserve bool
}

func sbcastOptions() option.Table[broadcast] {
	type b = broadcast
	const asInput = "The file travels as a step's input."
	return append(standardOptions[b]("--help"),
		option.Text("-j --jobid=JOB $SLURM_JOB_ID", "Copy to the nodes of this job.", func(b *b) *string { return &b.job }),
		option.Flag("-f --force $SBCAST_FORCE", "Replace a file that exists.", func(b *b) *bool { return &b.force }),
		option.Flag("-p --preserve $SBCAST_PRESERVE", "Keep the time of modification. The mode is always kept.", func(b *b) *bool { return &b.preserve }),
		option.Ignore[b]("-C --compress[=LIBRARY]", asInput),
		option.Ignore[b]("-F --fanout=N --treewidth", asInput),
		option.Ignore[b]("-s --size=BYTES", asInput),
		option.Ignore[b]("-t --timeout=SECONDS", asInput),
		option.Ignore[b]("-v --verbose", "There is nothing more to print."),
		option.Ignore[b]("--exclude=DIRS", "No libraries are sent."),
		option.Refuse[b]("--send-libs[=yes|no]", "copy each library with its own sbcast"),
	)
}

// receiver takes the file's name, size, mode, time and whether to replace it. No reader ever sees a part of the file.
const receiver = `set -e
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

// sbcast runs a step with one task on each node, all of which read the file as their input.
func sbcast(c *call) error {
	var b broadcast
	operands, err := readOptions(c, sbcastOptions(), &b)
	switch {
	case err != nil:
		return err
	case len(operands) != 2:
		return errors.New("name a file and its place on the nodes, as in: sbcast data.bin /tmp/data.bin")
	case b.job == "":
		return errors.New("run this inside a job, or name one with --jobid")
	}
	ref, err := job.ParseRef(b.job)
	if err != nil {
		return err
	}
	list, err := c.loadJobs(withoutSteps(api.JobFilter{Refs: []job.Ref{ref}}))
	at := slices.IndexFunc(list.Jobs, func(j *job.Job) bool { return j.State == job.Running && (j.ID == ref.ID || len(list.Jobs) == 1) })
	if err != nil || at < 0 {
		return cmp.Or(err, fmt.Errorf("job %s is not running", ref))
	}
	return b.send(c, list.Jobs[at], operands[0], operands[1])
}

func (b *broadcast) send(c *call, j *job.Job, from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, fmt.Errorf("%s is not a plain file; pack a directory with tar", from))
	}
	if strings.HasSuffix(to, "/") {
		to += filepath.Base(from)
	}
	to, err = filepath.Abs(to)
	if err != nil {
		return err
	}
	modified := ""
	nodes := itoa(len(j.Allocation))
	if b.preserve {
		modified = itoa(info.ModTime().Unix())
	}
	step := exec.CommandContext(c.ctx, "/proc/self/exe", "--jobid="+itoa(j.ID), "--job-name=sbcast", "--overlap", "--mpi=none", "--chdir=/",
		"--nodes="+nodes, "--ntasks="+nodes, "--ntasks-per-node=1", "--cpus-per-task=1",
		"/bin/sh", "-c", receiver, "sbcast", to, itoa(info.Size()), fmt.Sprintf("%o", info.Mode().Perm()), modified, fmt.Sprint(b.force))
	step.Args[0] = "srun"
	step.Stdin = file
	step.Stderr = c.stderr
	// The caller's input variables are meant for its own steps.
	step.Env = slices.DeleteFunc(slices.Clone(c.environ), func(entry string) bool {
		return strings.HasPrefix(entry, "SLURM_") || strings.HasPrefix(entry, "SRUN_")
	})
	if err := step.Run(); err != nil {
		return fmt.Errorf("%s did not reach every node: %w", from, err)
	}
	return nil
}
