package container

// This file is the helper that starts a step's container, and stays for as long as that lives.

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"skerry/job"
)

// starter is the helper's state.
type starter struct {
	Spec
	options Options
	dirs    jobDirs
	// stepDir has the runtime's temporary files, and all else that is of no use after the step.
	stepDir string
	// held has the files whose locks last as long as the container.
	held []*os.File
}

// start returns when the container has ended.
func start(options Options) error {
	s := &starter{options: options}
	if err := json.NewDecoder(os.Stdin).Decode(&s.Spec); err != nil {
		return err
	}
	defer s.release()
	mounts, err := s.mounts()
	if err != nil {
		return err
	}
	s.dirs = jobDirs(filepath.Join(s.Scratch, ".containers"))
	stepDir, lock, err := s.dirs.claimStep(s.Step)
	if err != nil {
		return fmt.Errorf("its container has no room in $SLURM_TMPDIR: %w", err)
	}
	s.stepDir = stepDir
	s.held = append(s.held, lock)

	image, err := s.findImage()
	if err != nil {
		return err
	}
	overlay, err := s.findOverlay()
	if err != nil {
		return err
	}
	return s.run(invocation{
		runtime:   s.Runtime,
		image:     image,
		tempDir:   s.stepDir,
		mounts:    mounts,
		overlay:   overlay,
		remapRoot: isOn(s.RemapRoot),
		nvidia:    s.NVIDIA,
		amd:       s.AMD,
	})
}

func isOn(option *bool) bool { return option != nil && *option }

func (s *starter) release() {
	for _, file := range s.held {
		_ = file.Close() // Nothing was written through it.
	}
}

// mounts lists what the container sees of the node. Each comes after any that it lies within, and of two with one
// target the later counts.
func (s *starter) mounts() ([]job.Mount, error) {
	var mounts []job.Mount
	// The socket is made anew when the daemon restarts, so its directory is what has to be there.
	for _, path := range append([]string{"/tmp", s.Scratch, filepath.Dir(s.options.Socket)}, s.Shared...) {
		if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) && path != "/" {
			mounts = append(mounts, job.Mount{Source: path, Target: filepath.Clean(path)})
		}
	}
	if isOn(s.MountHome) {
		if _, err := os.Stat(s.Home); err != nil {
			return nil, fmt.Errorf("--container-mount-home: %w; drop the option, or set HOME", describe(err))
		}
		mounts = append(mounts, job.Mount{Source: s.Home, Target: filepath.Clean(s.Home)})
		if isOn(s.RemapRoot) {
			mounts = append(mounts, job.Mount{Source: s.Home, Target: "/root"})
		}
	}
	for _, mount := range s.Mounts {
		if _, err := os.Stat(mount.Source); err != nil {
			return nil, fmt.Errorf("%w; correct --container-mounts", describe(err))
		}
		mounts = append(mounts, mount)
	}
	slices.Reverse(mounts)
	slices.SortStableFunc(mounts, func(a, b job.Mount) int { return cmp.Compare(a.Target, b.Target) })
	return slices.CompactFunc(mounts, func(a, b job.Mount) bool { return a.Target == b.Target }), nil
}

// describe puts the failure to find a path into words.
func describe(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s is unusable (%w)", pathErr.Path, pathErr.Err)
	}
	return err
}

// findImage returns the path of a file or a directory. As in Pyxis, a name that is known wins over the image.
func (s *starter) findImage() (string, error) {
	image := s.Image
	if named, known := s.dirs.imageNamed(s.Name); known {
		image = named
	}
	if image == "" {
		return "", fmt.Errorf("the job has no container called %.60q on this node; add --container-image", s.Name)
	}
	if !filepath.IsAbs(image) {
		pulled, err := s.pull(image)
		if err != nil {
			return "", err
		}
		image = pulled
	} else {
		s.keep(image) // A named container's image may be in the cache.
	}
	if _, err := os.Stat(image); err != nil {
		return "", fmt.Errorf("its image %w; correct --container-image", describe(err))
	}
	return image, s.dirs.nameImage(s.Name, image)
}

// keep marks an image as in use, which keeps it in the cache. It reports whether it could.
func (s *starter) keep(image string) bool {
	inUse, err := lockFile(image, os.O_RDONLY, shared|noWait)
	if err == nil {
		s.held = append(s.held, inUse)
	}
	return err == nil
}

// pull returns the path of a registry's image in the user's cache.
func (s *starter) pull(text string) (string, error) {
	reference, err := job.ParseReference(text)
	if err != nil {
		return "", err
	}
	// The job's later steps then need not wait while another job pulls. No name from an option has a NUL.
	pullName := fmt.Sprint(reference.URI, "\x00", s.AsOf.UnixNano())
	if image, known := s.dirs.imageNamed(pullName); known && s.keep(image) {
		return image, nil
	}
	root, err := filepath.Abs(cmp.Or(os.Getenv("APPTAINER_CACHEDIR"), filepath.Join(s.Home, ".cache")))
	if err != nil {
		return "", err
	}
	c := &cache{
		dir:      filepath.Join(root, "skerry", "images"),
		maxBytes: maxCacheBytes,
		notify:   notify,
		fetch:    func(runtimeCache string) error { return s.fetch(reference, runtimeCache) },
	}
	file, err := c.open(reference, s.AsOf)
	if _, isFileError := errors.AsType[*fs.PathError](err); isFileError {
		return "", fmt.Errorf("its image cannot be kept in %s (%w); "+
			"set APPTAINER_CACHEDIR to a directory of your own, with room", c.dir, err)
	}
	if err != nil {
		return "", fmt.Errorf("its image %s could not be pulled: %w", reference.URI, err)
	}
	s.held = append(s.held, file)
	return file.Name(), s.dirs.nameImage(pullName, file.Name())
}

// fetch has Apptainer bring an image into a cache, by starting a container that does nothing. `apptainer pull` would
// copy the whole image out again, even where the registry has nothing new.
func (s *starter) fetch(reference job.Reference, runtimeCache string) error {
	// The user's variables may hold credentials and proxies.
	env := append(os.Environ(), "APPTAINER_CACHEDIR="+runtimeCache, "APPTAINER_DISABLE_CACHE=false")
	password := cmp.Or(reference.Password, os.Getenv("APPTAINER_DOCKER_PASSWORD"))
	if reference.User != "" && password != "" {
		env = append(env, "APPTAINER_DOCKER_USERNAME="+reference.User, "APPTAINER_DOCKER_PASSWORD="+password)
	}
	process, err := invocation{
		runtime: s.Runtime,
		image:   reference.URI,
		tempDir: s.stepDir,
		mounts:  []job.Mount{{Source: s.stepDir, Target: s.stepDir}},
		env:     env,
	}.start(filepath.Join(s.stepDir, HelperName), exitVerb)
	if err != nil {
		return err
	}
	return process.wait()
}

// findOverlay returns the value of Apptainer's --overlay, or nothing.
func (s *starter) findOverlay() (string, error) {
	writable := isOn(s.Writable)
	if s.Name == "" {
		if !writable {
			return "", nil
		}
		dir := filepath.Join(s.stepDir, "changes")
		return dir, os.Mkdir(dir, 0o700)
	}
	dir, lock, err := s.dirs.claimChanges(s.Name, writable)
	if err != nil || lock == nil {
		return "", err
	}
	s.held = append(s.held, lock)
	if !writable {
		dir += ":ro"
	}
	return dir, nil
}

// run starts the container, tells the supervisor, and waits.
func (s *starter) run(container invocation) error {
	commands := filepath.Join(s.stepDir, "bin")
	helper := filepath.Join(s.stepDir, HelperName)
	process, err := container.start(helper, holdVerb, commands, sifWorkDir(container.image))
	if err != nil {
		return err
	}
	var ready Ready
	if json.NewDecoder(process.report).Decode(&ready) != nil {
		return fmt.Errorf("its container did not start: %w", cmp.Or(process.wait(), errors.New("it ended at once")))
	}
	send(message{Ready: &ready})
	return process.wait()
}
