package task

// This stage has a step's container started, and makes its processes join it. See package container.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"skerry/job"
	"skerry/launch/container"
	"skerry/launch/scratch"
	"skerry/topology"
)

// enterContainer waits for as long as the image takes to pull.
func enterContainer(l *Launch, template *Process) error {
	if l.Program.IsRelay() { // It reaches the job's socket and ports from outside, without the cost of a container.
		return nil
	}
	wanted := l.Job.ContainerOf(l.Step)
	if wanted == nil {
		if l.Step.Options.Container != nil && l.Step.Allocs[0].Node == l.Node {
			l.Notify("skerry: warning: the --container options have no effect without --container-image")
		}
		return nil
	}
	if _, err := os.Stat(l.ContainerRuntime); err != nil {
		return errors.New("it has no working Apptainer any more; " + job.InstallRuntime)
	}
	helper := template.clone()
	if isJobsImage(l, wanted) {
		// A step such as that of `skerry attach` lacks the variables that lead to the cache and open the registry.
		helper.Env.inherited = overlay(helper.Env.inherited, l.JobEnv.Entries())
	}
	ready, err := startContainer(l, helper, describeContainer(l, helper, wanted))
	if err != nil {
		return err
	}
	template.Container = ready.PID
	template.Dir = path.Join("/", ready.WorkDir, wanted.WorkDir)
	if path.IsAbs(wanted.WorkDir) {
		template.Dir = wanted.WorkDir
	}
	template.Env.Set("PWD", template.Dir)
	setContainerVariables(l, &template.Env, wanted, ready)
	return nil
}

func isJobsImage(l *Launch, wanted *job.Container) bool {
	jobs := l.Job.Request.Container
	return jobs != nil && jobs.Image == wanted.Image
}

func setContainerVariables(l *Launch, env *Environment, wanted *job.Container, ready *container.Ready) {
	whose := job.StepsImage
	if isJobsImage(l, wanted) {
		whose = job.JobsImage
	}
	// An srun in the job's image passes on what its script has made of that image's variables.
	keepsAll := wanted.Nested && whose == job.JobsImage && !l.Program.LoginEnv
	if !keepsAll {
		env.inherited = mergeImageVariables(env.inherited, withoutStale(l, ready.Env), wanted.Env)
	}
	search, _ := env.Lookup("PATH")
	env.Set("PATH", ready.Commands+":"+cmp.Or(search, job.StandardPath)) // An image's own srun could not reach skerry.
	libraries, _ := env.Lookup("LD_LIBRARY_PATH")
	if ready.Libraries != "" && !strings.Contains(libraries, ready.Libraries) {
		env.Set("LD_LIBRARY_PATH", strings.TrimPrefix(libraries+":"+ready.Libraries, ":"))
	}
	env.Set(job.ContainerVariable, whose)
}

func describeContainer(l *Launch, helper *Process, wanted *job.Container) *container.Spec {
	home, _ := helper.Env.Lookup("HOME")
	tempDir, _ := helper.Env.Lookup("TMPDIR")
	hasUnknownGPUs := l.StepGrant.HasGPUsOf("") // Those get CUDA's variables too.
	spec := &container.Spec{
		Container: *wanted,
		Runtime:   l.ContainerRuntime,
		Step:      l.Step.ID,
		Scratch:   l.Scratch,
		Home:      cmp.Or(home, l.Job.User.Home),
		Shared:    []string{tempDir},
		NVIDIA:    l.StepGrant.HasGPUsOf(topology.NVIDIA) || hasUnknownGPUs,
		AMD:       l.StepGrant.HasGPUsOf(topology.AMD),
		AsOf:      l.Job.Submitted,
	}
	if l.isScript() {
		spec.Shared = append(spec.Shared, scratch.ScriptPath(l.Scratch))
	}
	if !l.Job.Request.Batch && l.Step.Options.Container.NamesImage() {
		spec.AsOf = l.Step.Started // Someone in an salloc may push an image between two steps.
	}
	return spec
}

// startContainer runs the helper with the ids, limits and variables that the tasks have so far.
func startContainer(l *Launch, helper *Process, spec *container.Spec) (*container.Ready, error) {
	input, toHelper, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer toHelper.Close()
	fromHelper, output, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer fromHelper.Close()

	helper.Argv = container.Argv()
	helper.Paths = []string{job.OwnBinary}
	helper.Threads = l.StepGrant.Threads
	helper.Streams = [3]*os.File{input, output, output}
	waited, err := l.StartContainer(helper.Command())
	errClose := errors.Join(input.Close(), output.Close())
	if err != nil {
		return nil, l.Explain(helper, err)
	}
	defer waited()
	if errClose != nil {
		return nil, errClose
	}
	ready, err := container.Await(spec, toHelper, fromHelper, func(notice string) {
		l.Notify(job.Printable(fmt.Sprintf("skerry: %.500s", notice)))
	})
	if err != nil {
		return nil, userErrorf("%v", err)
	}
	return ready, nil
}

// mergeImageVariables follows Pyxis: the image's variables win over the submitter's, except for those that are named
// in keep. The submitter's locale and libraries are left behind too, since the image is unlikely to have them.
func mergeImageVariables(submitters, images, keep []string) []string {
	var kept, others []string
	for _, pair := range submitters {
		switch name := nameOf(pair); {
		case slices.Contains(keep, name):
			kept = append(kept, pair)
		case name != "LANG" && name != "LANGUAGE" && name != "LC_ALL" && name != "LD_LIBRARY_PATH":
			others = append(others, pair)
		}
	}
	return overlay(others, slices.Concat(images, kept))
}
