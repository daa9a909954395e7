package submit

// This file gives a rerun the earlier job's container, and deals with the values of --container-env as with --export's.

import (
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/node/api"
)

// containerAssigned lists the variables to which their last item in --container-env gives a value.
func (o *submitOptions) containerAssigned() (names []string) {
	for _, item := range o.container.Env {
		name, _, hasValue := strings.Cut(item, "=")
		names = slices.DeleteFunc(names, func(earlier string) bool { return earlier == name })
		if hasValue {
			names = append(names, name)
		}
	}
	return names
}

// restoreContainer sets the --container options as they were, but for the values that only a command line had.
func (r *rerun) restoreContainer(original *api.OriginalJob) {
	earlier := original.Job.Request.Container
	if earlier == nil {
		return
	}
	r.container = *earlier
	r.container.Mounts = slices.Clone(earlier.Mounts)
	r.container.Env = slices.Clone(earlier.Env)

	// The script is the weakest source, so its items come first among the names.
	var inScript []string
	for _, list := range r.directivesNamed(original, "--container-env") {
		inScript = append(inScript, splitExport(list)...)
	}
	for i, item := range inScript {
		name, _, _ := strings.Cut(item, "=")
		if i < len(earlier.Env) && earlier.Env[i] == name {
			r.container.Env[i] = item
		}
	}
}

// checkContainerValues requires the caller to have each variable whose value neither the script nor the new command
// line gives again.
func (r *rerun) checkContainerValues(inv *command.Invocation, original *api.OriginalJob) error {
	options := original.Program.EnvOptions
	if options == nil || r.request.Container == nil {
		return nil
	}
	assignedAgain := r.containerAssigned()
	lost := slices.DeleteFunc(slices.Clone(options.ContainerAssigned), func(name string) bool {
		return slices.Contains(assignedAgain, name)
	})
	return checkAssigned(inv, original.Ref, "--container-env", lost)
}
