package control

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// jobChange is all that the keys of "scontrol update job" can say.
type jobChange struct {
	// update has a nil field for everything that is to stay as it is.
	update api.JobUpdate
	// name picks the jobs if no id does, and otherwise renames them.
	name *string
	// The cluster replaces a job's shape and its files whole. So the keys that change a part of those are kept as
	// edits, and applied later to each job's own.
	shapeEdits []func(*job.Shape) error
	fileEdits  []func(*job.Files) error
	// isRemote says that this process's files are not the caller's.
	isRemote bool
}

// keys is the table of a job's keys. Times such as StartTime=noon count from now.
func (c *jobChange) keys(now time.Time) option.Keys {
	update := &c.update
	text := parse.Pointer(parse.Text)
	own := option.Keys{
		option.ParsedKey("JobId Job", &update.Filter.Refs, parseSomeJobs),
		option.ParsedKey("JobName Name", &c.name, text),
		option.FuncKey("UserId", parse.UsersInto(&update.Filter)),
		option.ParsedKey("Comment", &update.Comment, text),
		option.ParsedKey("Account", &update.Account, text),
		option.ParsedKey("QOS", &update.QOS, text),
		option.ParsedKey("WCKey", &update.WCKey, text),
		option.FuncKey("MailUser", c.setMailUser),
		option.ParsedKey("MailType", &update.MailTypes, parse.Pointer(parse.MailTypes)),
		option.FuncKey("TimeLimit Time", c.setTimeLimit),
		option.ParsedKey("TimeMin", &update.TimeMin, parse.Pointer(parse.UnlimitedAsZero(parse.TimeLimit))),
		option.ParsedKey("StartTime EligibleTime Begin", &update.Begin, parse.Pointer(parse.FutureTime(now))),
		option.ParsedKey("Deadline", &update.Deadline, parse.Pointer(parse.FutureTime(now))),
		option.ParsedKey("Dependency", &update.Dependency, parse.Pointer(job.ParseDependency)),
		option.ParsedKey("Nice", &update.Nice, parse.Pointer(parse.Integer)),
		option.ParsedKey("Priority", &update.Priority, parse.Pointer(parse.Priority)),
		option.ParsedKey("ArrayTaskThrottle", &update.Throttle, parse.Pointer(parse.WholeNumber)),
		option.ParsedKey("Requeue", &update.Requeue, parse.Pointer(parseRequeue)),
		option.ParsedKey("Partition", &update.Partitions, parse.Pointer(parse.List)),
		option.ParsedKey("ReservationName", &update.Reservation, text),
		option.ParsedKey("WorkDir", &update.WorkDir, parse.Pointer(parseWorkDir)),
	}
	return slices.Concat(own, keysAsEdits(fileKeys, &c.fileEdits), keysAsEdits(shapeKeys, &c.shapeEdits))
}

func (c *jobChange) setMailUser(address string) error {
	c.update.MailUser = &address
	c.update.Webhook = job.IsWebhook(address)
	return nil
}

func fileKeys(files *job.Files) option.Keys {
	return option.Keys{
		option.ParsedKey("StdIn", &files.Stdin, parseFilePattern),
		option.ParsedKey("StdOut", &files.Stdout, parseFilePattern),
		option.ParsedKey("StdErr", &files.Stderr, parseFilePattern),
	}
}

func shapeKeys(shape *job.Shape) option.Keys {
	return option.Keys{
		option.FuncKey("NumNodes ReqNodes", option.SetBoth(&shape.MinNodes, &shape.MaxNodes, parse.CountRange)),
		option.FuncKey("NumCPUs", totalCPUsInto(shape)),
		option.ParsedKey("NumTasks ReqProcs", &shape.Tasks, parse.Count),
		option.ParsedKey("CPUsPerTask", &shape.CPUsPerTask, parse.Count),
		option.ParsedKey("TasksPerNode", &shape.TasksPerNode, parse.Count),
		option.ParsedKey("MinCPUsNode", &shape.MinCPUs, parse.Count),
		option.FuncKey("MinMemoryNode", parse.MemoryInto(shape, &shape.MemPerNode)),
		option.FuncKey("MinMemoryCPU", parse.MemoryInto(shape, &shape.MemPerCPU)),
		option.FuncKey("Gres TresPerNode", gresInto(shape)),
		option.FuncKey("Licenses", licensesInto(shape)),
		option.ParsedKey("Features", &shape.Constraint, parse.Text),
		option.ParsedKey("ReqNodeList NodeList", &shape.Nodes, parse.Hosts),
		option.ParsedKey("ExcNodeList", &shape.Exclude, parse.ExcludedHosts),
		option.ParsedKey("Switches", &shape.Switches, parse.Count),
		option.ParsedKey("OverSubscribe Shared", &shape.Exclusive, parseOverSubscribe),
	}
}

// gresInto replaces what a shape wants on each node. A least size of whole GPUs stands while it still asks for some.
func gresInto(shape *job.Shape) option.Setter {
	return func(text string) error {
		gres, err := parse.Gres(text)
		if err != nil {
			return err
		}
		hasOtherGPUs := shape.GPUs+shape.GPUsPerTask+shape.TasksPerGPU > 0
		if gres.Shards > 0 && hasOtherGPUs {
			return parse.ErrShardsWithGPUs
		}
		keepsLeastSize := hasOtherGPUs || shape.GPUsPerNode > 0 && gres.GPUs > 0
		shape.Resources = resourcesWhere(shape, func(r job.Resource) bool {
			return r.OfCluster() || r == job.GPUMemory && keepsLeastSize
		}).Plus(gres.Counted...)
		if gres.Shards > 0 {
			share := job.Quantity{Resource: job.GPUMemory, Amount: int64(gres.Shards) * int64(topology.Shard)}
			shape.Resources = shape.Resources.Plus(share)
		}
		shape.GPUType = gres.GPUType
		shape.GPUsPerNode = gres.GPUs
		return nil
	}
}

func licensesInto(shape *job.Shape) option.Setter {
	return func(text string) error {
		licenses, err := parse.Licenses(text)
		shape.Resources = resourcesWhere(shape, func(r job.Resource) bool { return !r.OfCluster() }).Plus(licenses...)
		return err
	}
}

func resourcesWhere(shape *job.Shape, keep func(job.Resource) bool) (kept job.Quantities) {
	for _, q := range shape.Resources {
		if keep(q.Resource) {
			kept = append(kept, q)
		}
	}
	return kept
}

// keysAsEdits returns the keys of a T, changed so that using one only checks its value and adds to edits.
// Each edit does the same to any T later.
func keysAsEdits[T any](keysOf func(*T) option.Keys, edits *[]func(*T) error) option.Keys {
	keys := keysOf(new(T))
	for i := range keys {
		check := keys[i].Set // It sets a field of a T that nothing reads.
		keys[i].Set = func(value string) error {
			edit := func(target *T) error { return keysOf(target)[i].Set(value) }
			*edits = append(*edits, edit)
			return check(value)
		}
	}
	return keys
}

// parseSomeJobs refuses an empty list, after which Name= would pick other jobs rather than rename these.
func parseSomeJobs(text string) ([]job.Ref, error) {
	refs, err := job.ParseRefs(text)
	if err == nil && len(refs) == 0 {
		return nil, errors.New("it names no job; is a shell variable unset?")
	}
	return refs, err
}

// setTimeLimit sets the update's TimeLimit or, for a value with a sign, its AddTime.
func (c *jobChange) setTimeLimit(text string) error {
	unsigned := strings.TrimLeft(text, "+-")
	limit, err := parse.TimeLimit(unsigned)
	switch {
	case err != nil:
		return err
	case unsigned == text:
		c.update.TimeLimit = &limit
	case limit < 0:
		return fmt.Errorf("%.40q adds no time; write one like +30", text)
	case strings.HasPrefix(text, "-"):
		c.update.AddTime = -limit
	default:
		c.update.AddTime = limit
	}
	return nil
}

// parseRequeue takes yes for the default, and not for the stronger choice of sbatch --requeue.
func parseRequeue(text string) (job.Requeue, error) {
	allowed, err := parse.YesNo(text)
	if allowed {
		return "", err
	}
	return job.RequeueNever, err
}

// parseWorkDir reads a directory as sbatch --chdir does, and makes it absolute.
func parseWorkDir(text string) (string, error) {
	dir, err := userfile.ExpandHome(text)
	if err != nil {
		return "", err
	}
	if err := parse.CheckQuotes(dir); err != nil {
		return "", err
	}
	if err := userfile.CheckShellNotation(".", dir); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func parseFilePattern(text string) (string, error) { return text, parse.CheckQuotes(text) }

// totalCPUsInto keeps a shape's tasks and changes the CPUs of each, since a job has no count of CPUs apart from those.
func totalCPUsInto(shape *job.Shape) option.Setter {
	return func(text string) error {
		cpus, _, err := parse.CountRange(text)
		tasks := cmp.Or(shape.Tasks, max(1, shape.MinNodes)*max(1, shape.TasksPerNode))
		shape.CPUsPerTask = (cpus + tasks - 1) / tasks // This rounds up.
		return err
	}
}

func parseOverSubscribe(text string) (job.Exclusive, error) {
	allowsOtherJobs, err := parse.YesNo(text)
	if allowsOtherJobs {
		return "", err
	}
	return job.ExclusiveNode, err
}
