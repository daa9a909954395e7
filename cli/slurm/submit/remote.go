package submit

// This file submits a batch job for a caller on another machine, from the daemon's process. It takes nothing from that
// process, and looks at no file.

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/cli/slurm/submit/directive"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// remoteUmask is the usual one, which Slurm gives such a job too.
const remoteUmask = 0o022

// Remote is a batch job that was described whole.
type Remote struct {
	// Options are sbatch's. They must give an absolute --chdir, and name no file for sbatch itself to read.
	Options []option.Given
	Script  string
	// Argv starts with a name for the script.
	Argv    []string
	Environ []string
	// Ulimits has soft limits, by the names that --propagate takes. For the others, the node's own apply.
	Ulimits map[string]uint64
	// LeastCPUs is for the whole job. No option asks for that.
	LeastCPUs int
}

// Submit hands the job to the cluster. The invocation must have no variables, which would stand for options.
func (r Remote) Submit(inv *command.Invocation) (api.Submitted, error) {
	o := &submitOptions{now: inv.Now}
	if err := r.applyOptions(inv, o); err != nil {
		return api.Submitted{}, err
	}
	program, err := r.program(inv, o)
	if err != nil {
		return api.Submitted{}, err
	}
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return api.Submitted{}, err
	}
	members, err := api.Members.Do(inv.Ctx, inv.Client, api.None{})
	if err != nil {
		return api.Submitted{}, err
	}
	o.request.SubmitHost = members.Self
	submitted, err := submitJob(inv, api.Submission{Request: o.request, Array: o.array, Program: &program})
	if err == nil && o.priority != nil {
		setJobPriority(inv, submitted.ID, *o.priority)
	}
	return submitted, err
}

func (r Remote) applyOptions(inv *command.Invocation, o *submitOptions) error {
	settings, err := o.sbatchTable().Settings(r.Options)
	if err != nil {
		return err
	}
	for _, setting := range settings {
		if setting.Support == option.NoEffect {
			inv.Warnf("the field %q has no effect. %s", setting.Source, setting.Help)
		}
	}
	request := &o.request
	request.Batch = true
	if err := o.apply(settings); err != nil {
		return err
	}
	if err := o.finishOptions(inv, "sbatch"); err != nil {
		return err
	}
	request.WorkDir = filepath.Clean(request.WorkDir)
	request.SubmitDir = request.WorkDir
	request.Command = shorten(strings.Join(r.Argv, " "))
	if need := sched.Need(&job.Job{Request: *request}); need.CPUs < r.LeastCPUs {
		tasks := max(1, need.Tasks)
		request.EditShape().CPUsPerTask = 1 + (r.LeastCPUs-1)/tasks // This rounds up.
	}
	return nil
}

func (r Remote) program(inv *command.Invocation, o *submitOptions) (job.Program, error) {
	// The script and the variables take the places of sbatch's own input and environment.
	caller := *inv
	caller.Stdin = strings.NewReader(r.Script)
	caller.Environ = r.Environ
	script, err := loadScript(&caller, nil, nil)
	if err != nil {
		return job.Program{}, fmt.Errorf("script: %w", err)
	}
	if err := directive.RefuseBurstBuffers(script.text); err != nil {
		return job.Program{}, err
	}
	if strings.Contains(script.text, "\n#SBATCH") {
		const unread = "the script's #SBATCH lines are not read, as in Slurm; give them as fields of the job"
		o.request.Unread = []string{unread}
		inv.Warnf(unread)
	}
	program, err := o.programWithVariables(&caller, r.Argv[min(1, len(r.Argv)):], nil)
	if err != nil {
		return job.Program{}, err
	}
	program.Script = script.runnableText()
	program.Umask = remoteUmask
	for _, name := range slices.Sorted(maps.Keys(r.Ulimits)) {
		resources, err := parsePropagate(name)
		if err != nil {
			return job.Program{}, fmt.Errorf("rlimits: %w", err)
		}
		if len(resources) != 1 {
			inv.Warnf("the limit %.40q of rlimits has no effect", name)
			continue
		}
		program.Rlimits = append(program.Rlimits, job.Rlimit{Resource: resources[0], Soft: r.Ulimits[name]})
	}
	return program, nil
}
