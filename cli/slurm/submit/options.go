package submit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/interactive"
	"skerry/cli/slurm/option"
	"skerry/job"
)

// submitOptions is all that the options of sbatch, srun and salloc can say. A command's table points into one.
type submitOptions struct {
	now time.Time // Times such as --begin=noon count from now.

	// Most options set a field of the request directly.
	request  job.Request
	ownShape job.Shape // It is the request's; see shape.
	common   interactive.CommonOptions
	clusters []string
	testOnly bool
	// hasMailType tells --mail-type=NONE from no such option.
	hasMailType bool

	// finishShape turns these into fields of the request's shape.
	hosts          []string // The hosts of --nodelist are in order, and keep their repeats.
	hostFile       string   // The hosts were read from this file, if from any.
	socketsPerNode int
	gpusPerSocket  int
	useMinNodes    bool
	resources      resourceOptions

	// memoryField is the field of memory that the source which is being applied has set, if any.
	memoryField *job.Bytes

	// These go into the job's program.
	export     string
	exportFile string
	getUserEnv bool
	gpuBind    string
	ulimits    []int // Nil means all of them.

	// finishContainer turns this into the request's container.
	container job.Container

	// Only sbatch has these.
	array                 *job.Array
	wrap                  *string
	priority              *int64
	parsable              bool
	wait                  bool
	ignorePBS             bool
	keepInvalidDependency bool
	exportInScript        bool // No stronger source than the script gives --export.

	// Only srun has these.
	srun       interactive.SrunOptions
	multiProg  bool
	bcast      *string // It is the value of --bcast, which may be empty.
	taskProlog string
	taskEpilog string
	listMPI    bool

	// Only salloc has these.
	salloc interactive.SallocOptions
}

// apply carries out sources of settings, from the weakest to the strongest.
func (o *submitOptions) apply(sources ...[]option.Setting) error {
	for _, settings := range sources {
		o.memoryField = nil // A stronger source may ask for memory in another way than a weaker one.
		o.resources.gpuMemoryIsNew = false
		if err := option.Apply(settings); err != nil {
			return err
		}
	}
	return nil
}

// reset forgets the settings that were applied, so that the same table can serve for a second reading.
func (o *submitOptions) reset() { *o = submitOptions{now: o.now} }

// shape returns the request's shape for changing. Its place stays the same, since the tables point into it.
func (o *submitOptions) shape() *job.Shape {
	o.request.SharedShape = &o.ownShape
	return &o.ownShape
}

// jobOptions is the part of the table that sbatch, srun and salloc have in common. In their specs, a variable that is
// written $*_NAME starts with the given prefix: SBATCH, SLURM or SALLOC.
func (o *submitOptions) jobOptions(prefix string) option.Table {
	table := slices.Concat(
		command.HelpOptions("-h --help"),
		o.taskOptions(),
		o.memoryOptions(),
		o.gpuOptions(),
		o.placementOptions(),
		o.queueOptions(),
		o.reportingOptions(),
		ignoredOptions(),
		refusedOptions(),
	)
	for i := range table {
		variables := table[i].Env
		for v, name := range variables {
			variables[v] = strings.Replace(name, "*", prefix, 1)
		}
		table[i].Env = slices.Compact(variables) // For srun, $SLURM_HINT and $*_HINT are the same.
	}
	return table
}

// withPhrase returns a parser whose errors start with one of Slurm's phrases.
func withPhrase[V any](phrase string, parse func(string) (V, error)) func(string) (V, error) {
	return func(text string) (V, error) {
		value, err := parse(text)
		if err != nil {
			err = fmt.Errorf("%s: %w", phrase, err)
		}
		return value, err
	}
}

// printOptionsInForce carries out --verbose, in Slurm's layout. Of an option that is given twice, the last counts.
func (o *submitOptions) printOptionsInForce(inv *command.Invocation, sources ...[]option.Setting) {
	const rule = "-------------------- --------------------"
	if !o.common.Verbose {
		return
	}
	values := map[string]string{}
	for _, setting := range slices.Concat(sources...) {
		values[strings.TrimLeft(setting.Name(), "-")] = cmp.Or(setting.Text, "set")
	}
	inv.Logf("defined options")
	inv.Logf(rule)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		inv.Logf("%-20s: %s", name, values[name])
	}
	inv.Logf(rule)
	inv.Logf("end of defined options")
}
