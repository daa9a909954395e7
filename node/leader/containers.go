package leader

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// checkContainer holds a container's options to their limits. It accepts nil.
func checkContainer(c *job.Container) *api.Error {
	if c == nil {
		return nil
	}
	switch {
	case max(len(c.Mounts), len(c.Env)) > job.MaxContainerItems:
		return invalid("--container-mounts and --container-env may have %d items each; name fewer",
			job.MaxContainerItems)
	case c.TextBytes() > job.MaxContainerBytes:
		return invalid("the --container options take %d bytes together, over the limit of %d; shorten them",
			c.TextBytes(), job.MaxContainerBytes)
	}
	var paths []string
	for _, mount := range c.Mounts {
		paths = append(paths, mount.Source, mount.Target)
	}
	return cmp.Or(
		checkTexts("--container-image", c.Image),
		checkTexts("--container-name", c.Name),
		checkTexts("--container-workdir", c.WorkDir),
		checkTexts("--container-env", c.Env...),
		checkTexts("--container-mounts", paths...),
	)
}

// checkStepRuntime refuses a step with an image of its own if some of its nodes cannot run that. Its job was placed
// without knowing of it.
func (c *Core) checkStepRuntime(step *job.Step) *api.Error {
	if !step.Options.Container.NamesImage() {
		return nil
	}
	lacking := slices.DeleteFunc(step.Nodes(), func(name string) bool {
		n := c.state.Node(name)
		return n != nil && n.RunsContainers
	})
	if len(lacking) == 0 {
		return nil
	}
	return invalid("--container-image needs Apptainer, which is missing or does not work on %s; "+
		"%s, or submit the job with --constraint=%s",
		topology.Compress(lacking), job.InstallRuntime, job.ContainerFeature)
}

// refuseUnlessNewsIsDue is for a refusal that may be for want of a runtime.
func (c *Core) refuseUnlessNewsIsDue(call *activeCall, err *api.Error) {
	if c.awaitsNewsOfRuntime() {
		call.askAgain()
	} else {
		call.fail(err)
	}
}

// awaitsNewsOfRuntime reports whether a node runs containers and the state does not say so yet. That is so for a moment
// after the format has risen, as it does in every new cluster.
func (c *Core) awaitsNewsOfRuntime() bool {
	if c.state.Format < 2 {
		return false
	}
	for name, s := range c.sessions {
		n := c.state.Node(name)
		if s.hello != nil && s.hello.RunsContainers && !s.silent && n != nil && !n.RunsContainers {
			return true
		}
	}
	return false
}
