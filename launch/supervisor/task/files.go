package task

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"skerry/job"
	"skerry/launch/identity"
	"skerry/launch/stepio"
)

// Files uses a step's files with the rights and the umask of its user. It may be used from any goroutine.
// Its methods block for as long as the file system does.
type Files struct {
	job     *job.Job
	umask   uint32
	workDir string
}

// NewFiles returns the Files of a step.
func NewFiles(j *job.Job, step *job.Step, program *job.Program) Files {
	return Files{job: j, umask: program.Umask, workDir: workDir(j, step)}
}

func workDir(j *job.Job, step *job.Step) string {
	return cmp.Or(step.Options.WorkDir, j.Request.WorkDir, "/")
}

// AsUser calls do on a thread that has the user's ids, groups and umask.
func (f Files) AsUser(do func() error) error { return identity.AsWithUmask(f.job.User, f.umask, do) }

// Open opens a file as the user. If flag has O_CREATE, it makes the missing directories too.
func (f Files) Open(path string, flag int) (file *os.File, err error) {
	err = f.AsUser(func() error {
		file, err = f.open(path, flag)
		return err
	})
	return file, err
}

// open is Open for a caller that is within AsUser.
func (f Files) open(path string, flag int) (*os.File, error) {
	mode := identity.Mode(0o666, f.umask)
	file, err := identity.Open(path, flag, mode)
	if !errors.Is(err, fs.ErrNotExist) || flag&os.O_CREATE == 0 {
		return file, err
	}
	dir, _ := filepath.Split(path)
	if err := f.makeDirs(dir, 0o777); err != nil {
		return nil, err
	}
	return identity.Open(path, flag, mode)
}

// makeDirs must be called within AsUser. It never makes the working directory of the step or of the job.
func (f Files) makeDirs(path string, mode uint32) error {
	return stepio.MakeDirs(path, os.FileMode(identity.Mode(mode, f.umask)), f.workDir, f.job.Request.WorkDir)
}
