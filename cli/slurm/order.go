package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"skerry/cli/slurm/attend"
	"skerry/cli/slurm/option"
	"skerry/job"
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
	hostFile               string   // Where they were read from, if from a file.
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
		err = o.readHosts(path)
		if err != nil {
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
		s.Layout.Plane, err = parseCount(c.getenv("SLURM_DIST_PLANESIZE"))
		if err != nil {
			return errors.New("--distribution=plane needs a size, as in plane=2")
		}
	}
	s.Nodes = distinct(o.hosts)
	if o.Batch && s.MinNodes == 0 && s.Tasks > 0 && len(s.Nodes) > s.Tasks {
		c.warn("%d tasks cannot fill the %d nodes of --nodelist, so this takes the first %[1]d", s.Tasks, len(s.Nodes))
		s.Nodes = s.Nodes[:s.Tasks]
	}
	if o.gpusPerSocket > 0 {
		if o.sockets == 0 {
			return errors.New("--gpus-per-socket needs --sockets-per-node too")
		}
		s.GPUsPerNode = o.gpusPerSocket * o.sockets
	}
	if s.Tasks > 0 && s.Tasks < s.MinNodes && len(s.Nodes) <= s.Tasks {
		c.warn("%d tasks cannot fill %d nodes, so this takes %d", s.Tasks, s.MinNodes, s.Tasks)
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
	if err != nil {
		return err
	}
	o.SubmitDir = dir
	o.SubmitHost = topology.ShortName(host)
	o.Name, o.Dependency.Keep = cmp.Or(o.Name, defaultName), o.keepOnBadDependency
	o.SubmitLine = shorten(job.JoinCommand(append([]string{c.name}, c.args...)...))
	return c.settlePaths(&o.Request)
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
