package job

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const (
	// MaxContainerItems bounds the mounts of a container, and the names of its variables.
	MaxContainerItems = 256
	// MaxContainerBytes bounds all of a container's texts together.
	MaxContainerBytes = 32 << 10

	// ContainerFeature is the feature of each node that can run containers.
	ContainerFeature = "apptainer"
	// InstallRuntime is the remedy for a node that cannot.
	InstallRuntime = "have an admin install Apptainer there, with `apptainer` on the daemon's PATH"

	// ContainerVariable is set in a container. It tells srun whose image that is: JobsImage or StepsImage.
	ContainerVariable = "SKERRY_CONTAINER"
	JobsImage         = "job"
	StepsImage        = "step"
)

// Container is the image that a job or a step runs in, and how. Its fields are Pyxis's options of the same names.
// All of it is private, since a reference may hold a password.
type Container struct {
	// Image is an absolute path, or what ParseReference reads.
	Image string `json:"image,omitzero"`
	// Name lets the job's later steps on a node use the same image, with what was written to it.
	Name    string  `json:"name,omitzero"`
	Mounts  []Mount `json:"mounts,omitzero"`
	WorkDir string  `json:"work_dir,omitzero"`
	// Env names the submitter's variables that take the place of the image's.
	Env []string `json:"env,omitzero"`
	// These are nil where neither the option nor its opposite was given, which is as good as false for a job.
	MountHome *bool `json:"mount_home,omitzero"`
	RemapRoot *bool `json:"remap_root,omitzero"`
	Writable  *bool `json:"writable,omitzero"`
	// Nested says that the step's srun is itself in a container, whose directory and variables it passes on.
	Nested bool `json:"nested,omitzero"`
}

// Mount makes a path of the node appear in a container. Both paths are absolute.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"read_only,omitzero"`
}

// NamesImage reports whether the options say which image to use, and do not only adjust the job's. It accepts nil.
func (c *Container) NamesImage() bool { return c != nil && (c.Image != "" || c.Name != "") }

// ShownImage is the image without any credentials. It accepts nil.
func (c *Container) ShownImage() string {
	if c == nil {
		return ""
	}
	if path.IsAbs(c.Image) {
		return c.Image
	}
	reference, _ := ParseReference(c.Image) // One that cannot be read is not shown.
	return reference.URI
}

// TextBytes adds up the lengths of the texts. It accepts nil.
func (c *Container) TextBytes() int {
	if c == nil {
		return 0
	}
	bytes := len(c.Image) + len(c.Name) + len(c.WorkDir)
	for _, mount := range c.Mounts {
		bytes += len(mount.Source) + len(mount.Target)
	}
	for _, name := range c.Env {
		bytes += len(name)
	}
	return bytes
}

// IsFirstStep reports whether a step is the batch script or, in a job without one, that of the first srun.
func (j *Job) IsFirstStep(step StepID) bool {
	return step == BatchStep || step == 0 && !j.Request.Batch
}

// ContainerOf returns what a step runs in, or nil if it runs on the node itself. A step that has no image of its own
// runs in its job's, with its own options on top of the job's. It does not take the job's name, since that container
// is in use for as long as the job's first step runs.
func (j *Job) ContainerOf(step *Step) *Container {
	own := step.Options.Container
	jobs := j.Request.Container
	switch {
	case own == nil && (jobs == nil || j.IsFirstStep(step.ID)):
		return jobs
	case own == nil:
		own = &Container{}
	case own.Image != "" || jobs == nil && own.Name != "":
		return own
	case jobs == nil:
		return nil
	}
	return &Container{
		Image:     jobs.Image,
		Name:      own.Name,
		Mounts:    slices.Concat(jobs.Mounts, own.Mounts),
		WorkDir:   cmp.Or(own.WorkDir, jobs.WorkDir),
		Env:       slices.Concat(jobs.Env, own.Env),
		MountHome: cmp.Or(own.MountHome, jobs.MountHome),
		RemapRoot: cmp.Or(own.RemapRoot, jobs.RemapRoot),
		Writable:  cmp.Or(own.Writable, jobs.Writable),
		Nested:    own.Nested,
	}
}

// OnHost returns a step as a node has to see it. The directory of an srun in a container means nothing outside, where
// the step's output files are opened. So it is traced back through the job's mounts, or else the job's takes its place.
func (j *Job) OnHost(step *Step) *Step {
	if own := step.Options.Container; own == nil || !own.Nested {
		return step
	}
	var mounts []Mount
	if jobs := j.Request.Container; jobs != nil {
		mounts = jobs.Mounts
		if jobs.MountHome != nil && *jobs.MountHome && j.User.Home != "" {
			mounts = append([]Mount{{Source: j.User.Home, Target: j.User.Home}}, mounts...)
		}
	}
	outside := *step
	outside.Options.WorkDir = j.Request.WorkDir
	longest := 0
	for _, mount := range mounts {
		rest, isWithin := strings.CutPrefix(step.Options.WorkDir+"/", mount.Target+"/")
		if isWithin && len(mount.Target) >= longest {
			longest = len(mount.Target)
			outside.Options.WorkDir = path.Join(mount.Source, rest)
		}
	}
	return &outside
}
