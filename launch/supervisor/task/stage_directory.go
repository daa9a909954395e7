package task

import (
	"os"
	"path/filepath"

	"skerry/launch/identity"
)

// setDirectory sets the working directory, and fails unless the user can enter it. A missing one is never made.
func setDirectory(l *Launch, template *Process) error {
	dir := l.files.workDir
	template.Dir = dir
	spelling, _ := template.Env.Lookup("PWD")
	err := identity.As(l.Job.User, func() error {
		info, err := os.Stat(dir + "/.") // Looking up the dot takes the right to enter.
		if err != nil {
			return unusableDirectory(dir, err)
		}
		if spelling == dir || !leadsTo(spelling, info) {
			spelling = dir
		}
		return nil
	})
	template.Env.Set("PWD", spelling) // The submitter's stands if it is only another way there, through a link.
	return err
}

func leadsTo(path string, dir os.FileInfo) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, dir)
}

func unusableDirectory(dir string, err error) *UserError {
	failure := userErrorf("its working directory %s is unusable (%v); choose another with --chdir",
		dir, withoutPath(err))
	failure.Path = dir
	return failure
}
