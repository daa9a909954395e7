package submit

// This file has the options that Pyxis adds to sbatch and srun.

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/userfile"
	"skerry/job"
)

func (o *submitOptions) containerOptions() option.Table {
	c := &o.container
	return option.Table{
		option.Parsed("--container-image=[REGISTRY#]IMAGE[:TAG]|PATH $PYXIS_CONTAINER_IMAGE", &c.Image, parseImage,
			"Run in this image: one from a registry, a SIF or squashfs file, or a directory."),
		option.Append("--container-mounts=SRC[:DST[:ro]],... $PYXIS_CONTAINER_MOUNTS", &c.Mounts, parseMounts,
			"Make these paths of the node appear in the container."),
		option.Text("--container-workdir=DIR $PYXIS_CONTAINER_WORKDIR", &c.WorkDir,
			"Start in this directory of the container (default: the image's, or /)."),
		option.Append("--container-env=NAME[=VALUE],... $PYXIS_CONTAINER_ENV", &c.Env, parseContainerEnv,
			"Keep your values of these variables, where the image has its own."),
		option.Text("--container-name=NAME $PYXIS_CONTAINER_NAME", &c.Name,
			"Let the job's later steps use this container by its name."),
		option.Assign("--container-mount-home $PYXIS_CONTAINER_MOUNT_HOME", &c.MountHome, new(true),
			"Make your home directory appear in the container."),
		option.Assign("--no-container-mount-home", &c.MountHome, new(false),
			"Do not, which is the default."),
		option.Assign("--container-remap-root $PYXIS_CONTAINER_REMAP_ROOT", &c.RemapRoot, new(true),
			"Appear to be root in the container, with no more rights than your own."),
		option.Assign("--no-container-remap-root", &c.RemapRoot, new(false),
			"Keep your own id, which is the default."),
		option.Assign("--container-writable $PYXIS_CONTAINER_WRITABLE", &c.Writable, new(true),
			"Allow changes to the container's files. The image itself stays as it is."),
		option.Assign("--container-readonly $PYXIS_CONTAINER_READONLY", &c.Writable, new(false),
			"Allow none, which is the default."),
		option.Ignore("--no-container-entrypoint", "The image's entry point is never run."),
		option.Ignore("--container-entrypoint-log", "The image's entry point is never run."),
		option.Refuse("--container-entrypoint", "put the image's entry point before your command"),
		option.Refuse("--container-save=PATH", "make images with `apptainer build`"),
		option.Refuse("--container-unshare=LIST", "a container shares the node's network, IPC and host name"),
	}
}

// isImagePath follows Pyxis, and also takes a name with the suffix of an image file for a path.
func isImagePath(text string) bool {
	hasSuffix := slices.Contains([]string{".sif", ".sqsh", ".sqfs", ".squashfs"}, path.Ext(text))
	return strings.IndexAny(text, "./~") == 0 || hasSuffix && !strings.ContainsAny(text, ":#")
}

// parseImage refuses an empty value, which comes from an unset variable and would run the job outside any image.
func parseImage(text string) (string, error) {
	if isImagePath(text) {
		return text, nil
	}
	_, err := job.ParseReference(text)
	return text, err
}

// harmlessMountFlags are those of Enroot's that say what is done anyway, or that matter only to later mounts.
var harmlessMountFlags = strings.Fields(`rw bind rbind nosuid nodev private rprivate slave rslave shared rshared
	unbindable runbindable x-create=auto x-create=dir x-create=file`)

// parseMounts leaves a source as it was written, and the target empty if it is to be the same.
func parseMounts(text string) ([]job.Mount, error) {
	var mounts []job.Mount
	for item := range strings.SplitSeq(text, ",") {
		if item == "" {
			continue
		}
		source, rest, _ := strings.Cut(item, ":")
		target, flags, _ := strings.Cut(rest, ":")
		switch {
		case source == "tmpfs" || source == "umount":
			return nil, fmt.Errorf("%s: is not supported; mount a directory, such as one in /dev/shm", source)
		case source == "" || target != "" && !path.IsAbs(target):
			return nil, fmt.Errorf("%.60q is not SRC, SRC:DST or SRC:DST:ro with a DST that starts with /", item)
		}
		mount := job.Mount{Source: source, Target: target}
		for flag := range strings.SplitSeq(flags, "+") {
			if flag == "ro" {
				mount.ReadOnly = true
			} else if flag != "" && !slices.Contains(harmlessMountFlags, flag) {
				return nil, fmt.Errorf("the flag %.40q is not supported; write ro or rw", flag)
			}
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

// parseContainerEnv leaves each value with its name, for finishContainer to move into the environment.
func parseContainerEnv(text string) ([]string, error) {
	items := splitExport(text)
	if slices.ContainsFunc(items, func(item string) bool { return strings.HasPrefix(item, "=") }) {
		return nil, errors.New("a variable needs a name")
	}
	return items, nil
}

// finishContainer gives the request its container, if it has one. It needs the request's working directory.
func (o *submitOptions) finishContainer(inv *command.Invocation) error {
	c := o.container
	isStep := o.srun.Job != nil
	if enclosing := inv.Getenv(job.ContainerVariable); isStep && enclosing != "" {
		if enclosing != job.JobsImage && !c.NamesImage() {
			return errors.New("this srun is in a step's container, which other steps do not inherit; " +
				"give it --container-image")
		}
		c.Nested = true
		if !c.NamesImage() {
			c.WorkDir = cmp.Or(c.WorkDir, o.request.WorkDir)
		}
	}
	switch {
	case reflect.ValueOf(c).IsZero():
		return nil
	case !isStep && c.Image == "" && c.Name != "":
		return errors.New("--container-name: a name lasts only as long as its job; add --container-image")
	case !isStep && c.Image == "":
		inv.Warnf("the --container options have no effect without --container-image")
		return nil
	}
	if err := resolveContainerPaths(&c, o.request.WorkDir); err != nil {
		return err
	}
	c.Env = nil
	for _, item := range o.container.Env {
		name, _, _ := strings.Cut(item, "=")
		c.Env = append(c.Env, name)
	}
	o.request.Container = &c
	return nil
}

// resolveContainerPaths makes the node's paths absolute, starting from the job's working directory.
func resolveContainerPaths(c *job.Container, workDir string) error {
	if isImagePath(c.Image) {
		image, err := userfile.ExpandHome(c.Image)
		if err != nil {
			return fmt.Errorf("--container-image: %w", err)
		}
		c.Image = userfile.Resolve(workDir, image)
	}
	c.Mounts = slices.Clone(c.Mounts)
	for i := range c.Mounts {
		mount := &c.Mounts[i]
		source, err := userfile.ExpandHome(mount.Source)
		if err != nil {
			return fmt.Errorf("--container-mounts: %w", err)
		}
		mount.Source = userfile.Resolve(workDir, source)
		mount.Target = path.Clean(cmp.Or(mount.Target, mount.Source))
	}
	return nil
}

// containerVariables lists what --container-env names, as NAME=VALUE. Those go along whatever --export says.
func (o *submitOptions) containerVariables(inv *command.Invocation) []string {
	var variables []string
	for _, item := range o.container.Env {
		if strings.Contains(item, "=") {
			variables = append(variables, item)
		} else if value, isSet := inv.LookupEnv(item); isSet {
			variables = append(variables, item+"="+value)
		}
	}
	return variables
}
