package container

// This file is the only one that knows Apptainer's command line.

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"skerry/job"
)

const (
	// A process in the container inherits these descriptors. The first is this binary, which needs no library, and so
	// runs in any image. The second is for the report of the process that holds the container.
	binaryFD = 3
	reportFD = 4

	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// maxKeptOutput is how much of the end of Apptainer's output is kept, to explain a failure.
	maxKeptOutput = 8 << 10
	// outputTimeout is how long that is waited for, where a child has outlived Apptainer and keeps it open.
	outputTimeout = 2 * time.Second
)

// linkHelper makes the link in dir by which a container runs this binary as the helper.
func linkHelper(dir string) error {
	return os.Symlink(fmt.Sprint("/proc/self/fd/", binaryFD), filepath.Join(dir, HelperName))
}

// invocation is one `apptainer exec`.
type invocation struct {
	runtime string
	image   string
	tempDir string
	mounts  []job.Mount
	overlay string
	// env is empty for a container that is to show the image's own variables.
	env []string
	// user is nil to keep the caller's ids.
	user *syscall.Credential

	remapRoot, nvidia, amd bool
}

// options lists what comes between `exec` and the image. Without FUSE, an image file has to be unpacked.
func (v invocation) options(hasFUSE bool) []string {
	// Tasks can join only a user namespace of their user's, and find it by a pid that means the same outside.
	options := []string{"--userns", "--no-pid", "--no-eval", "--no-mount", "home,cwd", "--pwd", "/"}
	for _, mount := range v.mounts {
		fields := []string{"type=bind", "source=" + mount.Source, "destination=" + mount.Target}
		if mount.ReadOnly {
			fields = append(fields, "ro")
		}
		options = append(options, "--mount", joinCSV(fields))
	}
	if v.overlay != "" {
		options = append(options, "--overlay", v.overlay)
	}
	if v.remapRoot {
		// With other ids than the user's, the container could make files that the user cannot remove.
		options = append(options, "--fakeroot", "--ignore-subuid", "--ignore-fakeroot-command")
	}
	if v.nvidia {
		options = append(options, "--nv")
	}
	if v.amd {
		options = append(options, "--rocm")
	}
	if !hasFUSE {
		options = append(options, "--unsquash")
	}
	return options
}

func joinCSV(fields []string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // A Builder never fails.
	return strings.TrimSuffix(line.String(), "\n")
}

func canUseFUSE() bool {
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	return err == nil && device.Close() == nil
}

// running is an Apptainer that has been started.
type running struct {
	cmd    *exec.Cmd
	output tail
	report *os.File
}

// start runs a command in the container. The caller must call wait.
func (v invocation) start(argv ...string) (*running, error) {
	binary, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	report, reporter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reporter.Close()

	args := slices.Concat([]string{"--quiet", "exec"}, v.options(canUseFUSE()), []string{v.image}, argv)
	r := &running{cmd: exec.Command(v.runtime, args...), report: report}
	// An Apptainer from conda-forge finds its tools beside itself.
	path := filepath.Dir(v.runtime) + ":" + systemPath
	if len(v.env) > 0 {
		path += ":" + os.Getenv("PATH") // It may lead to a helper for credentials.
	}
	r.cmd.Env = append(slices.Clip(v.env), "PATH="+path, "APPTAINER_TMPDIR="+v.tempDir)
	r.cmd.Dir = "/"
	r.cmd.Stdout = &r.output
	r.cmd.Stderr = &r.output
	r.cmd.WaitDelay = outputTimeout
	r.cmd.ExtraFiles = []*os.File{binary, reporter} // They become binaryFD and reportFD.
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: v.user}
	if err := r.cmd.Start(); err != nil {
		_ = report.Close() // Nothing was written.
		return nil, fmt.Errorf("apptainer cannot be run: %s", err.Error())
	}
	return r, nil
}

// wait returns Apptainer's own words if it fails.
func (r *running) wait() error {
	defer r.report.Close()
	if err := r.cmd.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return errors.New(cmp.Or(gist(string(r.output)), "apptainer: "+err.Error()))
	}
	return nil
}

// gist drops the warnings and the progress that come before Apptainer's first error, if it names one.
func gist(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	isError := func(line string) bool { return strings.HasPrefix(line, "FATAL") || strings.HasPrefix(line, "ERROR") }
	if first := slices.IndexFunc(lines, isError); first >= 0 {
		lines = lines[first:]
	} else {
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "WARNING") })
	}
	return strings.Join(lines, "\n")
}

// tail keeps the last maxKeptOutput bytes that are written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	all := append(*t, data...)
	*t = all[max(0, len(all)-maxKeptOutput):]
	return len(data), nil
}
