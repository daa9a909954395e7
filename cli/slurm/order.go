package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"skerry/cli/slurm/attend"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// order is all that the options of sbatch, srun and salloc can say.
type order struct {
	now time.Time

	job.Request
	attend.Manner
	array    *job.Array
	clusters []string
	testOnly bool
	// memoryOption is the one of --mem and its kin that the present source has used.
	memoryOption           string
	hosts                  []string // Of -w, in order and with repeats.
	sockets, gpusPerSocket int
	useMinNodes            bool
	keepOnBadDependency    bool

	export     string
	exportFile string
	gpuBind    string
	loginEnv   bool
	ulimits    []int // Nil means all.

	// Of sbatch.
	wrap                      *string
	priority                  *int64
	parsable, wait, ignorePBS bool

	srun      attend.SrunOrder
	multiProg bool
	listMPI   bool
	salloc    attend.SallocOrder
}

// apply carries out sources of settings, from the weakest to the strongest.
func (o *order) apply(sources ...[]option.Setting[order]) error {
	for _, settings := range sources {
		o.memoryOption = ""
		if err := option.Apply(o, settings); err != nil {
			return err
		}
	}
	return nil
}

// settleShape works out what several options decide together.
func (o *order) settleShape(c *call) (err error) {
	s := &o.Shape
	if path := c.getenv("SLURM_HOSTFILE"); path != "" && len(o.hosts) == 0 {
		if o.hosts, err = readHostFile(path); err != nil {
			return fmt.Errorf("$SLURM_HOSTFILE: %w", err)
		}
		s.Layout.Kind = cmp.Or(s.Layout.Kind, job.Arbitrary)
	}
	switch {
	case s.Layout.Kind == job.Arbitrary && len(o.hosts) < max(1, s.Tasks):
		return fmt.Errorf("--distribution=arbitrary needs a host for each task, but has %d; list them in --nodelist or in the file that $SLURM_HOSTFILE names", len(o.hosts))
	case s.Layout.Kind == job.Arbitrary:
		s.Tasks = cmp.Or(s.Tasks, len(o.hosts))
		o.hosts = o.hosts[:s.Tasks]
		s.Layout.Hosts = o.hosts
	case s.Layout.Kind == job.Plane && s.Layout.Plane == 0:
		if s.Layout.Plane, err = parseCount(c.getenv("SLURM_DIST_PLANESIZE")); err != nil {
			return errors.New("--distribution=plane needs a size, as in plane=2")
		}
	}
	s.Nodes = distinct(o.hosts)
	if o.Batch && s.MinNodes == 0 && s.Tasks > 0 && len(s.Nodes) > s.Tasks {
		c.hint("warning: %d tasks cannot fill the %d nodes of --nodelist, so this takes the first %[1]d", s.Tasks, len(s.Nodes))
		s.Nodes = s.Nodes[:s.Tasks]
	}
	if o.gpusPerSocket > 0 {
		if o.sockets == 0 {
			return errors.New("--gpus-per-socket needs --sockets-per-node too")
		}
		s.GPUsPerNode = o.gpusPerSocket * o.sockets
	}
	if s.Tasks > 0 && s.Tasks < s.MinNodes && len(s.Nodes) <= s.Tasks {
		c.hint("warning: %d tasks cannot fill %d nodes, so this takes %d", s.Tasks, s.MinNodes, s.Tasks)
		s.MinNodes, s.MaxNodes = s.Tasks, s.Tasks
	}
	if o.useMinNodes {
		s.MaxNodes = s.MinNodes
	}
	return nil
}

// settle completes the request with the place that it comes from.
func (o *order) settle(c *call, defaultName string) error {
	if err := o.settleShape(c); err != nil {
		return err
	}
	dir, err := syscall.Getwd()
	if err != nil {
		return fmt.Errorf("cannot tell the current directory (%w); change to one that exists", err)
	}
	host, err := os.Hostname()
	o.SubmitDir, o.SubmitHost, o.WorkDir = dir, topology.ShortName(host), resolve(dir, o.WorkDir)
	o.Name, o.Dependency.Keep = cmp.Or(o.Name, defaultName), o.keepOnBadDependency
	o.SubmitLine = shorten(job.JoinCommand(append([]string{c.name}, c.args...)...))
	return err
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// shorten cuts a line that is kept only for the record.
func shorten[T ~string](line T) T {
	if len(line) <= job.MaxText {
		return line
	}
	return T(strings.ToValidUTF8(string(line[:job.MaxText-3]), "") + "...")
}

// program is the surroundings that the job's processes start in.
func (o *order) program(c *call, argv []string) (job.Program, error) {
	env, whole, err := o.environment(c)
	if err != nil {
		return job.Program{}, err
	}
	p := job.Program{Argv: argv, Env: job.JoinEnviron(env), LoginEnv: o.loginEnv || !whole}
	if size := len(p.Env) + len(strings.Join(argv, " ")); size > job.MaxEnvironment {
		return p, fmt.Errorf("the environment and arguments take %d bytes, over the limit of %d; pass less with --export", size, job.MaxEnvironment)
	}
	umask := syscall.Umask(0)
	syscall.Umask(umask)
	p.Umask = uint32(umask)
	if chosen, err := strconv.ParseUint(c.getenv("SLURM_UMASK"), 8, 9); err == nil {
		p.Umask = uint32(chosen)
	}
	if o.ulimits == nil {
		o.ulimits, err = parsePropagate("ALL")
	}
	p.Rlimits = softLimits(o.ulimits)
	return p, err
}

// environment applies --export and --export-file. It says whether all of the caller's variables go along.
func (o *order) environment(c *call) (env []string, whole bool, err error) {
	items := splitExport(o.export)
	whole = len(items) == 0 && o.exportFile == ""
	var set []string
	if o.exportFile != "" {
		path := o.exportFile
		if _, err := strconv.Atoi(path); err == nil {
			path = "/dev/fd/" + path
		}
		text, err := readFile(path)
		if err != nil {
			return nil, false, fmt.Errorf("--export-file: %w", err)
		}
		set = slices.DeleteFunc(strings.Split(text, "\x00"), func(entry string) bool { return !strings.Contains(entry, "=") })
	}
	for _, item := range items {
		switch value, found := c.lookupEnv(item); {
		case strings.EqualFold(item, "ALL"):
			whole = true
		case strings.Contains(item, "="):
			set = append(set, item)
		case found:
			set = append(set, item+"="+value)
		}
	}
	// The job's srun then passes on the same variables, and opens its files in the same way.
	if o.Batch && o.export != "" {
		set = append([]string{"SLURM_EXPORT_ENV=" + o.export}, set...)
	}
	if o.Batch && o.Files.Append {
		set = append(set, "SLURM_OPEN_MODE=a")
	}
	env = slices.DeleteFunc(slices.Clone(c.environ), func(entry string) bool {
		return o.Batch && job.DescribesJob(entry) || !whole && !strings.HasPrefix(entry, "SLURM_") && !strings.HasPrefix(entry, "SKERRY_")
	})
	if o.Batch && (o.loginEnv || !whole && o.exportFile == "" && !strings.EqualFold(o.export, "NIL")) {
		login, err := c.login(c)
		if err != nil {
			c.hint("warning: the job gets only HOME, USER, LOGNAME, SHELL and PATH of your login environment: %v", err)
		}
		env = withVariables(login, env...)
	}
	if o.gpuBind != "" {
		set = append(set, job.GPUBindVariable+"="+o.gpuBind)
	}
	if !o.Batch {
		host := c.ownAddress() // Recipes for distributed training meet there.
		set = append(set, "SLURM_LAUNCH_NODE_IPADDR="+host, "SLURM_SRUN_COMM_HOST="+host)
	}
	env = withVariables(env, set...)
	if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "TMPDIR=") }) {
		env = append(env, "TMPDIR=/tmp") // Scripts count on it, as in "cd $TMPDIR".
	}
	return env, whole, nil
}

// ownAddress is where other nodes reach this one. It does not wait for a daemon that is away.
func (c *call) ownAddress() string {
	ctx, cancel := context.WithTimeout(c.ctx, time.Second)
	defer cancel()
	members, _ := api.Members.Do(ctx, c.client, api.None{}) // The calls that follow report a failure.
	for _, m := range members.Members {
		if host, _, err := net.SplitHostPort(m.Address); err == nil && m.Name == members.Self {
			return host
		}
	}
	if host, err := os.Hostname(); err == nil && members.Self == "" {
		return host
	}
	return "127.0.0.1"
}

// splitExport cuts at commas, except in a value that is quoted: A="1,2",B.
func splitExport(text string) []string {
	var items []string
	for text != "" {
		item, rest, _ := strings.Cut(text, ",")
		if name, value, _ := strings.Cut(item, "="); value != "" && (value[0] == '"' || value[0] == '\'') {
			if quoted, after, closed := strings.Cut(text[len(name)+2:], value[:1]); closed && (after == "" || after[0] == ',') {
				item, rest = name+"="+quoted, after
			}
		}
		if text = rest; item != "" {
			items = append(items, item)
		}
	}
	return items
}

// submit hands a job to the cluster.
func (c *call) submit(s api.Submission) (api.Submitted, error) {
	if err := c.checkNodes("--exclude", s.Request.Shape.Exclude); err != nil {
		return api.Submitted{}, err
	}
	accepted, err := api.Submit.Do(c.ctx, c.client, s)
	return accepted, contactError(err)
}

// estimate answers --test-only.
func (c *call) estimate(s api.Submission) error {
	s.TestOnly = true
	accepted, err := c.submit(s)
	if err != nil {
		return fmt.Errorf("allocation failure: %w", err)
	}
	e := accepted.Estimate
	if e == nil {
		return errors.New("the cluster accepts the job, but gave no estimate")
	}
	c.say("Job %d to start at %s using %d processors on nodes %s in partition %s", accepted.ID,
		c.newView(c.now).moment(e.Wait.Start, "Unknown"), e.Planned.Total().CPUs, orNull(topology.Compress(e.Planned.Nodes())), e.Partition)
	return nil
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readAll(file, path)
}

func readAll(r io.Reader, name string) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, job.MaxScript+1))
	if len(data) > job.MaxScript {
		return "", fmt.Errorf("%s is over the limit of %s; keep data in a file of its own", name, job.Bytes(job.MaxScript))
	}
	return string(data), err
}

const byteOrderMark = "\ufeff"

// readText reads a file that a person wrote, whatever their editor added.
func readText(path string) (string, error) {
	text, err := readFile(path)
	return strings.TrimPrefix(text, byteOrderMark), err
}

// numberedLines yields lines without their ends, counting from 1.
func numberedLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			if number++; !yield(number, strings.TrimRight(line, "\r\n")) {
				return
			}
		}
	}
}
